//! The plan as JSON. Later versions only add to it.

use serde::{Deserialize, Serialize};
use sqlload_api::{Error, Span, Type};

use crate::config::{NullCursor, Strategy};

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub schema_version: u32,
    pub id: String,
    /// SHA-256 of this document as compact JSON, with this field empty.
    pub digest: String,
    pub ok: bool,
    pub summary: Summary,
    pub targets: Vec<TargetInfo>,
    pub steps: Vec<Step>,
    pub drift: Vec<Note>,
    pub warnings: Vec<Note>,
    pub errors: Vec<Problem>,
    pub skipped: Vec<Note>,
}

/// Counts of tables.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub create: usize,
    pub change: usize,
    pub load: usize,
    pub blocked: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TargetInfo {
    pub name: String,
    pub kind: String,
    /// It was reached, and has a log in which a blocked table's failure can be recorded.
    pub has_run_log: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    pub action: Action,
    pub target: String,
    pub connection: String,
    pub table: String,
    pub reason: String,
    pub sql: Vec<String>,
    pub hazards: Vec<Hazard>,
    pub depends_on: Vec<String>,
    pub columns: Vec<ColumnChange>,
    #[serde(flatten)]
    pub load: Option<Load>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// A schema and its run log, or whichever of them is missing.
    CreateSchema,
    CreateTable,
    AddColumn,
    /// A provisional column, which holds no value yet.
    RetypeColumn,
    CreateIndex,
    SetComment,
    Load,
    Reload,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    RewritesTable,
    LocksTable,
    DeletesRows,
    SkipsRows,
    HoldsSnapshot,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnChange {
    pub name: String,
    pub before: Option<Type>,
    pub after: Option<Type>,
    pub masked: bool,
    /// Told from a sample, so the load may still settle on another type.
    pub inferred: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Load {
    pub strategy: Strategy,
    pub route: Route,
    /// What `merge` or `delete_insert` matches rows on.
    pub key: Vec<String>,
    pub cursor: Option<CursorRange>,
    pub windows: Option<Windows>,
    pub commits: Commits,
    pub estimated_rows: Option<u64>,
    /// How many files are to be read.
    pub files: Option<usize>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Stream,
    Direct,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Commits {
    Once,
    EachWindow,
    BySize,
}

/// Cursor values are JSON numbers when whole, and text otherwise.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CursorRange {
    pub column: String,
    pub position: Option<serde_json::Value>,
    /// Included. Unless it is explicit, the run takes it from the position that it then finds.
    pub start: Option<serde_json::Value>,
    pub start_is_explicit: bool,
    /// Not included.
    pub end: Option<serde_json::Value>,
    pub null_cursor: NullCursor,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Windows {
    pub start: serde_json::Value,
    /// The highest value seen, which lies in the last window.
    pub end: serde_json::Value,
    pub step: String,
    pub count: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub target: Option<String>,
    pub table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    pub message: String,
}

/// An error as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub code: String,
    pub message: String,
    pub help: Option<String>,
    pub retryable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// Of the config file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip)]
    pub span: Option<Span>,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let retryable = error.is_retryable();
        Self {
            code: error.code,
            message: error.message,
            help: error.help,
            retryable,
            target: None,
            table: None,
            line: None,
            span: error.span,
        }
    }
}

impl Problem {
    /// Several problems as the one error that a result has room for.
    pub fn joined<'a>(problems: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        problems.into_iter().cloned().reduce(|mut all, next| {
            all.message = format!("{}; {}", all.message, next.message);
            all.help = [all.help, next.help]
                .into_iter()
                .flatten()
                .reduce(|ours, theirs| if ours == theirs { ours } else { format!("{ours}; {theirs}") });
            all.retryable &= next.retryable;
            all
        })
    }
}

impl Plan {
    /// Gives the plan its identity, once nothing more will change.
    pub fn sealed(mut self, id: String) -> Self {
        (self.schema_version, self.id, self.ok) = (SCHEMA_VERSION, id, self.errors.is_empty());
        self.digest = String::new();
        self.digest = sqlload_api::sha256_hex(serde_json::json!(self).to_string().as_bytes());
        self
    }

    pub fn has_hazard(&self, hazard: Hazard) -> bool {
        self.steps.iter().any(|step| step.hazards.contains(&hazard))
    }
}

/// A value's name in the JSON.
pub fn word(value: impl Serialize) -> String {
    plain(&serde_json::json!(value))
}

/// A JSON value as text with no quotes.
pub fn plain(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
