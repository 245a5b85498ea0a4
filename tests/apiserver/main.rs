//! The main jobs, with the real binary against a real API server.

#[path = "../support/mod.rs"]
mod support;

fn main() -> std::process::ExitCode {
    support::run(&support::tests![])
}
