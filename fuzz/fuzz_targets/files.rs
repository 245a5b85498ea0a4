//! Any bytes as a `--from` file: YAML, JSON, gzip or tar.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fleetwatch::internals::read_bytes(bytes);
});
