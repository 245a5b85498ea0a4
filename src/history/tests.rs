//! The history against a real SQLite file, with time as an argument.
