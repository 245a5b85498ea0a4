//! Cluster API's rules, tried on objects that pass through the real decoding.

mod actions;
mod follow;
pub mod lab;
mod objects;
mod pools;
mod progress;
mod reasons;
pub mod simulation;
mod states;
