//! The commands and their flags.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use sqlload_api::temporal::parse_duration;
use sqlload_api::{Error, Result};

use crate::config::{BatchSize, Pattern};
use crate::graph::{Request, Selectors};

/// Loads databases and files into warehouses, through a plan that you can review.
#[derive(Parser)]
#[command(
    name = "sqlload",
    version,
    after_help = "Exit codes: 0 on success, 75 when every failure may pass on a retry, and 1 otherwise."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The config file [default: the nearest sqlload.toml, from here upward]
    #[arg(short, long, global = true, env = "SQLLOAD_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the result as one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// How long to wait for a lock that others hold
    #[arg(long, global = true, default_value = "30s", value_name = "TIME", value_parser = explained(duration))]
    pub lock_timeout: Duration,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a small project that loads sample files into DuckDB
    Init {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Show every step that `load` would run, and write nothing
    Plan {
        #[command(flatten)]
        scope: Scope,
        /// Plan to empty the tables and load them again
        #[arg(long)]
        reload: bool,
        /// Show each step's statements
        #[arg(long)]
        sql: bool,
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
    /// Run the schema steps, and load no rows
    Apply {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        pace: Pace,
    },
    /// Run the schema steps and the load steps
    Load {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        pace: Pace,
        /// Empty the tables and load them again, each in one commit
        #[arg(long)]
        reload: bool,
        /// Agree to a reload, or to skipping rows, without being asked
        #[arg(short, long)]
        yes: bool,
    },
    /// Check the config and each connection
    Debug,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Which tables, and which of their rows.
#[derive(Args)]
pub struct Scope {
    /// A source, a destination table, a source's schema.table, or tag:NAME [default: everything]
    #[arg(value_name = "SELECTOR", value_parser = explained(Pattern::new))]
    selectors: Vec<Pattern>,
    /// The same as a positional selector
    #[arg(short, long, value_name = "SELECTOR", num_args = 1.., value_parser = explained(Pattern::new))]
    select: Vec<Pattern>,
    /// Leave these out
    #[arg(long, value_name = "SELECTOR", num_args = 1.., value_parser = explained(Pattern::new))]
    exclude: Vec<Pattern>,
    /// Use this target in place of `default_target`
    #[arg(short, long, env = "SQLLOAD_TARGET")]
    pub target: Option<String>,
    /// Read from this cursor value, included
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    start_cursor: Option<String>,
    /// Read up to this cursor value, not included
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    end_cursor: Option<String>,
    /// Commit a cursor window at a time: "1d", 1000 or "none"
    #[arg(long, value_name = "SIZE", value_parser = explained(BatchSize::parse))]
    batch_size: Option<BatchSize>,
}

#[derive(Args)]
pub struct Pace {
    /// How many tables run at once [default: `concurrency` in the config, or 4]
    #[arg(long, value_name = "N")]
    pub concurrency: Option<NonZeroUsize>,
    /// Stop the other tables when one fails
    #[arg(long)]
    pub fail_fast: bool,
}

impl Scope {
    pub fn request(&self, reload: bool) -> Request {
        Request {
            selectors: Selectors {
                select: [&self.selectors[..], &self.select].concat(),
                exclude: self.exclude.clone(),
            },
            reload,
            start_cursor: self.start_cursor.clone(),
            end_cursor: self.end_cursor.clone(),
            batch_size: self.batch_size,
        }
    }
}

fn duration(text: &str) -> Result<Duration> {
    let micros = parse_duration(text).or_else(|| parse_duration(&format!("{text}s")));
    let invalid = || Error::config("invalid_value", "this is not a length of time").help("write one such as 30s or 5m");
    micros.map(|micros| Duration::from_micros(micros as u64)).ok_or_else(invalid)
}

/// clap shows only an error's text, so the fix goes into it.
fn explained<T>(parse: fn(&str) -> Result<T>) -> impl Fn(&str) -> Result<T, String> + Clone {
    move |text| parse(text).map_err(|error| format!("{}; {}", error.message, error.help.unwrap_or_default()))
}
