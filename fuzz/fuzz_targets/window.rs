//! Fuzzes the parser of maintenance windows.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    fleetwatch::internals::parse_window(text);
});
