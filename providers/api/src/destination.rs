//! Reading what a destination holds, and writing to it.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::stream::{Checkpoint, Chunk};
use crate::{Capabilities, Column, Commit, Cursor, CursorColumn, FileVersion, Record, Result, TableName, Type};

/// A handle that cannot write. Planning gets nothing else.
#[async_trait]
pub trait Inspector: Send {
    /// Every table of `schemas`, or just the one named `only`, in a fixed number of queries.
    async fn catalog(&mut self, schemas: &[String], only: Option<&str>) -> Result<Catalog>;

    /// What the catalog would report for a column created with this native type.
    async fn resolve_native(&mut self, name: &str) -> Result<Type>;

    /// How far each table has been loaded, in order.
    async fn progress(&mut self, queries: &[ProgressQuery], now: i64) -> Result<Vec<Result<Progress>>>;
}

/// A destination, open for one run.
#[async_trait]
pub trait Destination: Send + Sync {
    /// Creates objects that tables share. Safe while another run does the same.
    async fn create_shared(&self, sql: &[String]) -> Result<()>;

    /// Takes the table's lock, which lasts as long as the writer and dies with its session.
    async fn lock(&self, table: &TableName, wait: Duration) -> Result<Box<dyn Writer>>;

    /// Logs a run that has no commit to log it.
    async fn log(&self, record: &Record) -> Result<()>;
}

/// The one session that may write a table. Dropping it rolls back whatever has not committed.
#[async_trait]
pub trait Writer: Inspector {
    async fn begin(&mut self, commit: Commit) -> Result<()>;

    /// Takes rows for one of the commit's tables. No reader sees them before `commit`.
    async fn stage(&mut self, table: usize, chunk: Chunk) -> Result<()>;

    /// Applies each table's method to its rows, and returns how many the root took.
    async fn publish(&mut self, checkpoint: &Checkpoint) -> Result<u64>;

    /// The table's position, counting what was just published.
    async fn position(&mut self, table: &TableName, cursor: &CursorColumn, now: i64) -> Result<Option<Cursor>>;

    /// Makes the rows and `record` durable together. After an error, only `has_commit` can tell whether it did.
    async fn commit(&mut self, record: &Record) -> Result<()>;

    async fn rollback(&mut self) -> Result<()>;

    async fn has_commit(&mut self, record: &Record) -> Result<bool>;
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    pub schemas: Vec<String>,
    pub tables: Vec<LiveTable>,
    /// The native types that pins name, as the destination understands them.
    pub natives: BTreeMap<String, Result<Type>>,
}

impl Catalog {
    pub fn table(&self, name: &TableName, capabilities: &Capabilities) -> Option<&LiveTable> {
        let same = |a: &str, b: &str| capabilities.same_name(a, b);
        self.tables.iter().find(|table| same(&table.name.name, &name.name) && same(&table.name.schema, &name.schema))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LiveTable {
    pub name: TableName,
    pub columns: Vec<Column>,
    #[serde(default)]
    pub comment: Option<String>,
    /// The columns of each index.
    #[serde(default)]
    pub indexes: Vec<Vec<String>>,
    /// A view, or anything else that takes a table's name and cannot take rows.
    #[serde(default)]
    pub is_view: bool,
}

impl LiveTable {
    pub fn column(&self, name: &str, capabilities: &Capabilities) -> Option<&Column> {
        self.columns.iter().find(|column| capabilities.same_name(&column.name, name))
    }
}

/// Asked only of a table that exists.
#[derive(Debug, Clone)]
pub struct ProgressQuery {
    pub table: TableName,
    pub cursor: Option<CursorColumn>,
    pub has_run_log: bool,
    /// Also list the files that the table holds.
    pub files: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub has_rows: bool,
    pub position: Option<Cursor>,
    /// Some cursor values lie too far in the future to be the position.
    pub has_future_rows: bool,
    pub files: Vec<FileVersion>,
    pub provisional: Vec<String>,
    pub last_loaded_at: Option<i64>,
}
