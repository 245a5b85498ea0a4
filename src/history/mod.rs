//! The past, kept in SQLite.
