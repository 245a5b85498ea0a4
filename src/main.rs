//! The program is its library's one export.

fn main() -> std::process::ExitCode {
    fleetwatch::main()
}
