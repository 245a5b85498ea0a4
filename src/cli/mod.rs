//! Arguments, settings and the wiring of each command.
