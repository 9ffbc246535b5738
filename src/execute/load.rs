//! One attempt at a load step: the source's stream into the writer's commits.

use std::sync::Arc;
use std::time::Duration;

use sqlload_api::stream::{self, Checkpoint, Message, Rows};
use sqlload_api::temporal::now;
use sqlload_api::{
    Commit, Commits, Cursor, Error, Field, Method, Progress, Read, Record, Result, SourceColumns, Write, Writer,
};
use tokio::task::JoinSet;

use super::Event;
use super::hooks::{commit_bytes, crash_point};
use super::table::{Receipt, TableRun};
use crate::config::NullCursor;
use crate::graph::Table;
use crate::observe::Live;
use crate::plan::{self, Action, Diff, Load, Route, Step, windows};
use crate::rows;

pub(super) async fn load(run: &mut TableRun, writer: &mut dyn Writer, step: &Step, live: Live) -> Result<()> {
    let table = run.table.clone();
    let load = step.load.as_ref().ok_or_else(|| Error::internal("a load step with nothing to load"))?;
    let progress = live.progress_of(&table)?;
    let read = read_of(&table, load, &progress, run.resume.as_ref(), run.run.options.lock_timeout)?;
    run.emit(Event::Loading { estimated_rows: step.estimated_rows });

    let (sink, mut messages) = stream::channel();
    let (source, is_single) = (table.source.handle.clone()?, read.commits == Commits::Once);
    // Dropping the set stops the read.
    let mut reader = JoinSet::new();
    reader.spawn(async move { source.read(read, sink).await });

    let was_empty = !progress.has_rows;
    let mut loader = Loader {
        run,
        writer,
        table,
        step,
        live,
        was_empty,
        is_single,
        position: progress.position,
        diff: None,
        open: None,
        rows_before: 0,
        commits: 0,
    };
    while let Some(message) = messages.next().await {
        match message {
            Message::Columns(found, reply) => drop(reply.send(loader.on_columns(&found).await?)),
            Message::Rows(rows) => loader.on_rows(rows).await?,
            Message::Checkpoint(checkpoint) => loader.on_checkpoint(checkpoint).await?,
        }
    }
    reader.join_next().await.transpose()?.transpose()?;
    loader.finish().await
}

fn read_of(table: &Table, load: &Load, progress: &Progress, resume: Option<&Cursor>, wait: Duration) -> Result<Read> {
    let windows = table.cursor.as_ref().map(|rule| windows::of(load, rule, progress.position.as_ref(), resume));
    Ok(Read {
        scope: table.scope(&progress.files),
        windows: windows.transpose()?.unwrap_or_default(),
        refuse_null_cursors: load.cursor.as_ref().is_some_and(|range| range.null_cursor == NullCursor::Fail),
        commits: match load.commits {
            plan::Commits::Once => Commits::Once,
            plan::Commits::EachWindow => Commits::EachWindow,
            plan::Commits::BySize => Commits::About(commit_bytes()),
        },
        direct: if load.route == Route::Direct { table.capabilities().direct } else { &[] },
        key: load.key.clone(),
        wait,
    })
}

struct Loader<'a> {
    run: &'a mut TableRun,
    writer: &'a mut dyn Writer,
    table: Arc<Table>,
    step: &'a Step,
    live: Live,
    was_empty: bool,
    is_single: bool,
    position: Option<Cursor>,
    /// For the columns last announced.
    diff: Option<Diff>,
    open: Option<Open>,
    /// Read for earlier commits.
    rows_before: u64,
    commits: u64,
}

/// A commit that has begun.
struct Open {
    record: Record,
    schema_steps: Vec<Step>,
    rows_read: u64,
}

impl Loader<'_> {
    async fn on_columns(&mut self, found: &SourceColumns) -> Result<Arc<[Field]>> {
        self.open = None;
        self.writer.rollback().await?;
        if self.commits > 0 {
            self.live = self.run.observe(self.writer).await?;
        }
        let diff = self.run.diff(self.writer, found, &mut self.live).await?;
        // The plan said that a sample may not show every column. It said no such thing of a database.
        let is_of_columns = |step: &&Step| !matches!(step.action, Action::SetComment | Action::CreateIndex);
        if let Some(step) = self.run.unplanned(&diff).find(is_of_columns).filter(|_| !self.table.is_files()) {
            return Err(self.run.stale(step));
        }
        Ok(self.diff.insert(diff).shape.fields.clone().into())
    }

    async fn on_rows(&mut self, rows: Rows) -> Result<()> {
        let (place, count) = (rows.table, rows.chunk.rows());
        if count == 0 {
            return Ok(());
        }
        let chunk = rows::prepare(rows, &self.diff()?.shape.fields, &self.table)?;
        let mut open = match self.open.take() {
            Some(open) => open,
            None => self.begin(Some(self.write()?)).await?,
        };
        self.writer.stage(place, chunk).await?;
        crash_point("after_stage");
        open.rows_read += count;
        self.run.emit(Event::Read(self.rows_before + open.rows_read));
        self.open = Some(open);
        Ok(())
    }

    async fn on_checkpoint(&mut self, checkpoint: Checkpoint) -> Result<()> {
        let open = match self.open.take() {
            Some(open) => open,
            None => match self.deletion_without_rows(&checkpoint)? {
                None if checkpoint.files.is_empty() => return Ok(()),
                deletion => self.begin(deletion).await?,
            },
        };
        let Open { mut record, schema_steps, rows_read } = open;
        record.rows = self.writer.publish(&checkpoint).await?;
        let position = match &self.table.cursor {
            Some(rule) => self.writer.position(&self.table.name, &rule.column, now()).await?,
            None => None,
        };
        if record.rows == 0 {
            record.provisional = self.diff()?.shape.guessed.clone();
        }
        let record = Record {
            cursor: position.as_ref().map(Cursor::to_string),
            window: checkpoint.window,
            files: [record.files, checkpoint.files].concat(),
            ..record
        };
        self.position.clone_from(&position);
        crash_point("before_commit");
        self.run.commit(self.writer, Receipt { record, schema_steps, position, is_last: self.is_single }).await?;
        crash_point("after_commit");
        self.rows_before += rows_read;
        self.commits += 1;
        Ok(())
    }

    /// A run that found nothing still leaves a record, and so does a saved step whose last commit could not know that it was.
    async fn finish(mut self) -> Result<()> {
        if self.open.is_some() {
            return Err(Error::internal("the source ended with no checkpoint"));
        }
        if self.commits > 0 && (self.is_single || !self.run.run.options.is_saved) {
            return Ok(());
        }
        let position = self.position.take();
        let record = Record { cursor: position.as_ref().map(Cursor::to_string), ..self.begin(None).await?.record };
        self.run.commit(self.writer, Receipt { record, schema_steps: Vec::new(), position, is_last: true }).await
    }

    /// The write that must happen although no row was read, if any.
    fn deletion_without_rows(&self, checkpoint: &Checkpoint) -> Result<Option<Write>> {
        let mut write = self.write()?;
        if write.clear && !self.was_empty && self.table.settings.allow_empty.value() != Some(&true) {
            return Err(Error::bad_data(
                "empty_source",
                format!("the source gave no rows, which would empty {}", self.table.name),
            )
            .help("if the source is really empty, set allow_empty = true"));
        }
        if write.clear {
            write.method = Method::Insert;
        }
        let deletes = match write.method {
            Method::ReplaceWindow(_) => true,
            Method::ReplaceFiles => !checkpoint.files.is_empty(),
            _ => write.clear,
        };
        let exists = self.table.current(&self.live.catalog).is_some();
        Ok((deletes && exists).then_some(write))
    }

    /// With no write, the commit holds only its record.
    async fn begin(&mut self, write: Option<Write>) -> Result<Open> {
        let mut record = self.run.record(Some(self.step), "loaded");
        if write.is_none() {
            self.writer.begin(Commit { stamp: record.stamp.clone(), ddl: Vec::new(), tables: Vec::new() }).await?;
            return Ok(Open { record, schema_steps: Vec::new(), rows_read: 0 });
        }
        let diff = self.diff.as_ref().ok_or_else(no_columns)?;
        self.run.begin(self.writer, &mut record, diff, &self.live, write).await?;
        Ok(Open { record, schema_steps: diff.steps.clone(), rows_read: 0 })
    }

    fn write(&self) -> Result<Write> {
        self.diff().map(|diff| diff.writing.write(&self.table, &diff.shape, self.was_empty))
    }

    fn diff(&self) -> Result<&Diff> {
        self.diff.as_ref().ok_or_else(no_columns)
    }
}

fn no_columns() -> Error {
    Error::internal("the source announced no columns")
}
