//! The `howdah` binary, built where the tests can find it.

fn main() -> std::process::ExitCode {
    howdah::main()
}
