//! Calls the library's `main`, which holds the whole program.

fn main() -> std::process::ExitCode {
    fleetwatch::main()
}
