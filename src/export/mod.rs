//! A snapshot in each output format.
