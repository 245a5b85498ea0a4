//! A terminal monitor for Kubernetes fleet upgrades. `docs/architecture.md` describes the layers.

mod action;
mod check;
mod cli;
mod config;
mod engine;
mod export;
mod gate;
mod history;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod model;
mod platform;
mod session;
mod source;
mod store;
mod ui;

pub use cli::main;
