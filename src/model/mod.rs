//! What fleetwatch knows about a fleet, as plain data. Imports nothing else of ours.

mod action;
mod cluster;
mod condition;
mod continuation;
mod key;
mod labels;
mod maintenance;
mod outline;
mod pool;
mod reason;
mod recent;
mod run;
mod seen;
mod snapshot;
mod text;
mod time;
mod timeline;
mod version;
pub mod wording;

pub use action::{
    Actions, Availability, Confirmation, Fallback, Offer, Outcome, Patch, Plan, PlanError, Preview, Refusal, Report,
    Request, Stage, Target, Verb,
};
pub use cluster::{
    Cluster, ClusterId, ObjectRef, Operation, Operators, Pace, PlatformName, Schedule, StallClock, State, Step,
};
pub use condition::{Condition, Conditions, Finding, Tone};
pub use key::ClusterKey;
pub use labels::{LAST_APPLIED, Labels, Selector};
pub use maintenance::{
    Expiry, ExpiryUpdate, Forecast, IN_MAINTENANCE_WINDOW, Maintenance, MaintenanceError, Outlook, VersionChange,
    Window,
};
pub use outline::Outline;
pub use pool::{Activity, Machine, Pool, Role};
pub use reason::{
    Advice, Code, Level, NOT_PROVEN, NOT_VISIBLE, Rank, Reason, SHARED_CODES, UNHEALTHY, VERSION_UNKNOWN, sort_reasons,
};
pub use run::{Delivery, Pause, Records, RunMember, RunOptions, RunRecord, WriteRecord};
pub use seen::Seen;
pub use snapshot::{Attention, Recalled, SCHEMA_VERSION, Snapshot, Source, SourceState, Unlisted, Update};
pub use text::Text;
pub use time::{Now, Time, parse_span, span};
pub use timeline::{Change, Entry, Timeline, Trail};
pub use version::{Match, Version};
