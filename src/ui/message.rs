//! What goes into [`super::update`], and what it asks to be done.

use std::collections::HashSet;
use std::sync::Arc;

use ratatui::layout::Position;
use serde_json::Value;

use super::Key;
use crate::model::{
    Cluster, ClusterId, ObjectRef, PlanError, Preview, Records, Report, Request, RunMember, RunOptions, Snapshot, Text,
    Time,
};

/// Ties an answer to its question, so that a late one cannot fill a later dialog.
pub type JobId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mouse {
    Click,
    WheelUp,
    WheelDown,
}

#[derive(Clone, Debug)]
pub enum Msg {
    Key(Key),
    /// A key that arrived together with other input, so it may be part of a paste. It does all but confirm a write.
    KeyInBurst(Key),
    Paste(String),
    Mouse(Mouse, Position),
    /// The wall clock.
    Tick(Time),
    /// The terminal has told its background colour.
    Background {
        is_light: bool,
    },
    Snapshot(Arc<Snapshot>),
    Records(Arc<Records>),
    /// A lasting warning, or its end.
    Notice(Option<Text>),
    /// The dry run for the cluster at `index` of a [`Job::Preview`].
    Previewed {
        job_id: JobId,
        index: usize,
        result: Box<Result<Preview, PlanError>>,
    },
    Reported(JobId, Report),
    Yaml(JobId, Result<String, Text>),
    Events(JobId, Result<Vec<Value>, Text>),
    Past(JobId, Result<Arc<Snapshot>, Text>),
    /// How a job without an answer of its own ended.
    Completed(Result<Text, Text>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Quit,
    Copy(String),
    /// The bell and a desktop notification.
    Alert(Text),
    /// Lend the terminal to this source's credential plugin.
    Login(Text),
    Start(Job),
}

/// Work for the [`super::Host`].
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    Preview {
        job_id: JobId,
        clusters: Vec<Arc<Cluster>>,
        request: Request,
    },
    /// The only job that writes to a cluster.
    Send {
        job_id: JobId,
        previews: Vec<Preview>,
        /// What an earlier run has sent. It is only waited for.
        in_flight: Vec<RunMember>,
        options: RunOptions,
    },
    /// Send nothing more of this run.
    Stop(JobId),
    /// Forget the abandoned run with this id.
    Discard(Text),
    Yaml {
        job_id: JobId,
        source: Text,
        object: ObjectRef,
    },
    Events {
        job_id: JobId,
        source: Text,
        object: ObjectRef,
    },
    Export {
        format: &'static str,
        snapshot: Arc<Snapshot>,
        only: Option<HashSet<ClusterId>>,
    },
    Past(JobId, Time),
    Reconnect(Vec<Text>),
}
