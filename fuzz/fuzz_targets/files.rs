//! Fuzzes the reader of `--from` files: YAML, JSON, gzip and tar.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fleetwatch::internals::read_bytes(bytes);
});
