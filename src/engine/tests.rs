//! The engine against the demo fleet.
