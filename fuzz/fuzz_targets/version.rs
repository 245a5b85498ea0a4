//! Any text as a version.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    fleetwatch::internals::parse_version(text);
});
