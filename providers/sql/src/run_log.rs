//! `_sqlload_runs`: its columns, and writing and reading its records.

use std::collections::{BTreeMap, HashMap};

use sqlload_api::{
    Column, Cursor, CursorKind, Done, Error, FileVersion, MaskPrints, RUN_LOG, Record, Result, TableName, Type, Window,
};

use crate::{Session, Syntax, idents, qualified};

const FORMAT_VERSION: u32 = 1;

const COLUMNS: [(&str, Type); 21] = [
    ("format_version", Type::Int32),
    ("table_name", Type::Text),
    ("action", Type::Text),
    ("status", Type::Text),
    ("row_count", Type::Int),
    ("loaded_at", Type::TimestampTz),
    ("finished_at", Type::TimestampTz),
    ("load_id", Type::Text),
    ("commit_id", Type::Text),
    ("plan_id", Type::Text),
    ("step_id", Type::Text),
    ("cursor_value", Type::Text),
    ("window_start", Type::Text),
    ("window_end", Type::Text),
    ("files", Type::Json),
    ("starts_over", Type::Bool),
    ("provisional_columns", Type::Json),
    ("masks", Type::Json),
    ("completes_step", Type::Bool),
    ("error_code", Type::Text),
    ("error_message", Type::Text),
];

pub fn columns() -> Vec<Column> {
    COLUMNS.into_iter().map(|(name, kind)| Column { name: name.to_owned(), kind }).collect()
}

fn log_of(schema: &str) -> String {
    qualified(&TableName::new(schema, RUN_LOG))
}

pub fn insert(syntax: &dyn Syntax, record: &Record) -> String {
    let text = |text: &str| syntax.literal(text);
    let optional = |value: Option<String>| value.map_or("NULL".to_owned(), |value| text(&value));
    let list =
        |list: serde_json::Value| optional(list.as_array().filter(|items| !items.is_empty()).map(|_| list.to_string()));
    let (start, end) = match &record.window {
        Some(Window::Range { start, end }) => (start.as_ref(), end.as_ref()),
        _ => (None, None),
    };
    let values: [String; COLUMNS.len()] = [
        FORMAT_VERSION.to_string(),
        text(&record.table.name),
        text(&record.action),
        text(record.status),
        record.rows.to_string(),
        syntax.timestamp(record.stamp.loaded_at),
        syntax.timestamp(record.finished_at),
        text(&record.stamp.load_id),
        text(&record.commit_id),
        text(&record.plan_id),
        optional(record.step_id.clone()),
        optional(record.cursor.clone()),
        optional(start.map(Cursor::to_string)),
        optional(end.map(Cursor::to_string)),
        list(serde_json::json!(record.files)),
        record.starts_over.to_string(),
        list(serde_json::json!(record.provisional)),
        optional(record.masks.as_ref().map(|masks| serde_json::json!(masks).to_string())),
        record.completes_step.to_string(),
        optional(record.error.as_ref().map(|error| error.code.clone())),
        optional(record.error.as_ref().map(|error| error.message.clone())),
    ];
    let names = idents(COLUMNS.iter().map(|(name, _)| name));
    format!("INSERT INTO {} ({names}) VALUES ({})", log_of(&record.table.schema), values.join(", "))
}

pub async fn contains(session: &mut dyn Session, record: &Record) -> Result<bool> {
    let id = session.syntax().literal(&record.commit_id);
    Ok(!session
        .query(&format!("SELECT 1 FROM {} WHERE commit_id = {id}", log_of(&record.table.schema)))
        .await?
        .is_empty())
}

pub async fn done(
    session: &mut dyn Session,
    schema: &str,
    tables: &[&str],
    plan_id: &str,
) -> Result<BTreeMap<String, Done>> {
    let sql = format!(
        "SELECT table_name, status, CAST(completes_step AS TEXT), window_end, cursor_value FROM {} \
         WHERE plan_id = {} AND table_name IN ({}) AND status <> 'failed' ORDER BY loaded_at",
        log_of(schema),
        session.syntax().literal(plan_id),
        tables.iter().map(|table| session.syntax().literal(table)).collect::<Vec<_>>().join(", "),
    );
    let mut tables: BTreeMap<String, Done> = BTreeMap::new();
    for row in session.query(&sql).await? {
        let [Some(table), Some(status), completes_step, window_end, position] = row.as_slice() else { continue };
        let done = tables.entry(table.clone()).or_default();
        if status == "applied" {
            done.is_applied = true;
        } else {
            done.is_loaded |= completes_step.as_deref() == Some("true");
            (done.window_end, done.position) = (window_end.clone().or(done.window_end.take()), position.clone());
        }
    }
    Ok(tables)
}

/// What the log says of one table, since it was last made or emptied.
#[derive(Default)]
pub struct History {
    pub last_loaded_at: Option<i64>,
    /// Oldest first.
    pub files: Vec<FileVersion>,
    pub provisional: Vec<String>,
    pub masks: Option<MaskPrints>,
}

/// The histories of `tables`, by [`name_key`](sqlload_api::Capabilities::name_key), in one query.
pub async fn read(
    session: &mut dyn Session,
    schema: &str,
    tables: &[&str],
) -> Result<HashMap<String, Result<History>>> {
    let syntax = session.syntax();
    let capabilities = syntax.capabilities();
    let name = if capabilities.ignores_case { "lower(table_name)" } else { "table_name" };
    let wanted = |table: &&str| name.replace("table_name", &syntax.literal(table));
    let last = |condition: &str| format!("max(CASE WHEN {condition} THEN loaded_at END) OVER (PARTITION BY {name})");
    let sql = format!(
        "SELECT table_name, format_version, CAST(loaded_at AS TEXT), \
           CASE WHEN loaded_at >= coalesce(started, loaded_at) THEN CAST(files AS TEXT) END, \
           CASE WHEN loaded_at >= coalesce(started, loaded_at) AND (filled IS NULL OR loaded_at > filled) \
             THEN CAST(provisional_columns AS TEXT) END, \
           CAST(masks AS TEXT) \
         FROM (SELECT *, {} AS started, {} AS filled, {} AS masked, {} AS latest FROM {} WHERE {name} IN ({})) AS r \
         WHERE loaded_at IN (masked, latest) OR format_version > {FORMAT_VERSION} \
           OR (loaded_at >= coalesce(started, loaded_at) AND (files IS NOT NULL OR provisional_columns IS NOT NULL)) \
         ORDER BY loaded_at",
        last("starts_over"),
        last("status = 'loaded' AND row_count > 0"),
        last("masks IS NOT NULL"),
        last("true"),
        log_of(schema),
        tables.iter().map(wanted).collect::<Vec<_>>().join(", "),
    );
    let mut histories = HashMap::new();
    for row in session.query(&sql).await? {
        let [Some(table), record @ ..] = row.as_slice() else { continue };
        let history = histories.entry(capabilities.name_key(table)).or_insert_with(|| Ok(History::default()));
        if let Ok(known) = history
            && known.add(record).is_none()
        {
            let problem =
                format!("{schema}.{RUN_LOG} has a record of this table that is damaged, or from a newer sqlload");
            *history =
                Err(Error::bad_data("unreadable_log", problem).help("upgrade sqlload, or delete the table's records"));
        }
    }
    Ok(histories)
}

impl History {
    fn add(&mut self, record: &[Option<String>]) -> Option<()> {
        let [version, loaded_at, files, provisional, masks] = record.as_array()?.each_ref().map(Option::as_deref);
        version?.parse().ok().filter(|version: &u32| *version <= FORMAT_VERSION)?;
        let Cursor::TimestampTz(loaded_at) = CursorKind::TimestampTz.parse(loaded_at?).ok()? else { return None };
        self.last_loaded_at = Some(loaded_at);
        self.files.extend(serde_json::from_str::<Vec<FileVersion>>(files.unwrap_or("[]")).ok()?);
        self.provisional.extend(serde_json::from_str::<Vec<String>>(provisional.unwrap_or("[]")).ok()?);
        if let Some(masks) = masks {
            self.masks = Some(serde_json::from_str(masks).ok()?);
        }
        Some(())
    }
}
