//! Cluster API's rules, tried on objects that pass through the real decoding.

mod actions;
mod causes;
mod follow;
pub mod lab;
mod objects;
mod pools;
mod previews;
mod progress;
pub mod proof;
mod reasons;
pub mod simulation;
mod states;
