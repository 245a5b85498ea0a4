//! The path of a write, against the demo behind a server that fails on cue.
