//! Any text as a version constraint.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    fleetwatch::internals::parse_constraint(text);
});
