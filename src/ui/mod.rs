//! The screen. It owns only its own state, and does no I/O outside `run`.
