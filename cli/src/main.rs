//! The `ucx-check` command.

fn main() -> std::process::ExitCode {
    ucx_check::main()
}
