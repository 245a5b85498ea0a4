//! The one path of a write.
