//! The `howdah` binary.

fn main() -> std::process::ExitCode {
    howdah::main()
}
