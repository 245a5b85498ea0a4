//! The objects of every source, filed so that a write knows which clusters to assess again.

mod decode;
mod event;
mod flip;
mod kind;
mod object;
mod shelves;
mod view;

pub use event::{Event, Shelf, SourceId};
pub use flip::Flip;
pub use kind::{Kind, Need, Read, Wanted};
pub use object::{Key, Meta, Object, ObjectId, Resource, Stored};
pub use shelves::{RootId, Store};
pub use view::{Found, Objects};
