use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    sqlload::cli::run(std::env::args_os(), sqlload::cli::built_in()).into()
}
