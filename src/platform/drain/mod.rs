//! Finds the pod that holds a drain, on every platform.
#![allow(dead_code)]

pub mod eviction;
pub mod objects;
