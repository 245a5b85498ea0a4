//! Objects from API servers.
