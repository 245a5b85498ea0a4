//! Fuzzes the parser of versions.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    fleetwatch::internals::parse_version(text);
});
