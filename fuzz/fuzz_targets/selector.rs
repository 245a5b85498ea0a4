//! Any text as a label selector.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    fleetwatch::internals::parse_selector(text);
});
