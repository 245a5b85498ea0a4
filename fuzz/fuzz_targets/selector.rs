//! Fuzzes the parser of label selectors.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    fleetwatch::internals::parse_selector(text);
});
