fn main() -> std::process::ExitCode {
    awx_guard::run()
}
