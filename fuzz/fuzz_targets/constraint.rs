//! Fuzzes the parser of version constraints.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    fleetwatch::internals::parse_constraint(text);
});
