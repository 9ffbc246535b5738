//! Arguments, prompts and exit codes.

mod args;
mod console;
mod contract;
mod debug;
mod files;
mod init;
mod review;
mod runs;
mod session;

use std::ffi::OsString;

use args::{Cli, Command, Format};
use clap::{CommandFactory, Parser};
use console::{Console, Exit};
use sqlload_api::{Error, Registry};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The one list of providers.
pub fn built_in() -> Registry {
    Registry {
        connections: vec![sqlload_duckdb::CONNECTION, sqlload_postgres::CONNECTION, sqlload_store::CONNECTION],
        sources: vec![sqlload_postgres::SOURCE, sqlload_files::SOURCE],
    }
}

/// Runs one command line, and returns its exit code.
pub fn run(args: impl IntoIterator<Item = OsString>, registry: Registry) -> u8 {
    let args: Vec<OsString> = args.into_iter().collect();
    let cli = match Cli::try_parse_from(&args) {
        Ok(cli) => cli,
        Err(usage) => return bad_usage(&usage, args.iter().any(|arg| arg == "--json")) as u8,
    };
    let console = Console::new(cli.json || cli.command.format() == Format::Json);
    let exit = match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime.block_on(dispatch(&cli, &registry, console)),
        Err(cause) => console.could_not_start(vec![Error::io("start threads", &cause)]),
    };
    exit as u8
}

async fn dispatch(cli: &Cli, registry: &Registry, console: Console) -> Exit {
    let interrupt = CancellationToken::new();
    tokio::spawn(watch_signals(interrupt.clone()));
    let session = session::Session { cli, registry, console, interrupt };
    match &cli.command {
        Command::Init { dir } => init::init(dir, registry, &session.console),
        Command::Plan { scope, review } => review::plan(session, scope, review).await,
        Command::Show { file, style } => review::show(&session.console, file, style),
        Command::Apply { scope, run } => runs::run(session, scope, run, None).await,
        Command::Load { scope, run, load } => runs::run(session, scope, run, Some(load)).await,
        Command::Contract(command) => contract::contract(session, command).await,
        Command::Debug => debug::debug(session).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "sqlload", &mut script);
            session.console.print(&String::from_utf8_lossy(&script))
        }
    }
}

/// The first signal stops the run at a safe point. A second does not wait for one, which is safe too.
async fn watch_signals(interrupt: CancellationToken) -> std::io::Result<()> {
    let (mut control_c, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    loop {
        tokio::select! {
            _ = control_c.recv() => {}
            _ = terminate.recv() => {}
        }
        if interrupt.is_cancelled() {
            std::process::exit(Exit::Retry as i32);
        }
        interrupt.cancel();
    }
}

fn bad_usage(usage: &clap::Error, wants_json: bool) -> Exit {
    if wants_json && usage.use_stderr() {
        let said = usage.to_string();
        let message = said.lines().next().unwrap_or_default().trim_start_matches("error: ");
        return Console::new(true).could_not_start(vec![Error::config("usage", message).help("see `sqlload --help`")]);
    }
    let _ = usage.print();
    if usage.use_stderr() { Exit::Failure } else { Exit::Success }
}
