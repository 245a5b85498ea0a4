//! Tests Cluster API's rules on objects that go through the real decoding.

mod actions;
mod causes;
pub mod fixture;
mod follow;
mod objects;
mod pools;
mod previews;
mod progress;
pub mod proof;
mod reasons;
pub mod simulation;
mod states;
