//! What is live, as one value that can be saved. Nothing here writes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use sqlload_api::{
    Catalog, CursorColumn, Discovery, Extent, Inspector, LINEAGE_COLUMNS, Progress, ProgressQuery, RUN_LOG, Result,
    Survey, TableName, Window,
};

use crate::config::Config;
use crate::graph::{Graph, Request, Table};
use crate::retry::retry;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    /// In microseconds.
    pub now: i64,
    pub sources: BTreeMap<String, Result<Discovery>>,
    pub targets: BTreeMap<String, Result<Live>>,
    /// What each load would read, by the table's address.
    pub extents: BTreeMap<String, Result<Extent>>,
}

/// What one destination holds.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Live {
    pub catalog: Catalog,
    /// By table name. A table that does not exist has none.
    pub progress: BTreeMap<String, Result<Progress>>,
}

impl Live {
    pub fn progress_of(&self, table: &Table) -> Result<Progress> {
        self.progress.get(&table.name.to_string()).cloned().unwrap_or(Ok(Progress::default()))
    }

    pub fn has_run_log(&self, table: &Table) -> bool {
        self.catalog.table(&TableName::new(&table.name.schema, RUN_LOG), table.capabilities()).is_some()
    }
}

/// Patterns need their sources before there is a graph, and a source's survey needs the destination's positions.
pub async fn observe(config: &Config, request: &Request, now: i64, wait: Duration) -> Result<(Graph, Observed)> {
    let sources = discover(config, request, wait).await;
    let graph = Graph::compile(config, request, &sources)?;
    let targets = join_all(grouped(&graph, |table| &table.target.name).into_iter().map(|(name, tables)| async move {
        let live = retry(|| async {
            let mut inspector = tables[0].target.connection.handle.clone()?.inspect(wait).await?;
            inspect(&mut *inspector, &tables, None, now).await
        });
        (name, live.await)
    }));
    let targets = targets.await.into_iter().collect();
    let by_source = grouped(&graph, |table| &table.source.name);
    let extents = join_all(by_source.values().map(|tables| survey(tables, &targets, now, wait)))
        .await
        .into_iter()
        .flatten()
        .collect();
    Ok((graph, Observed { now, sources, targets, extents }))
}

/// One table again, for an executor that now holds its lock.
pub async fn refresh(inspector: &mut dyn Inspector, table: &Arc<Table>, now: i64) -> Result<Live> {
    inspect(inspector, std::slice::from_ref(table), Some(&table.name.name), now).await
}

fn grouped(graph: &Graph, key: fn(&Table) -> &String) -> BTreeMap<String, Vec<Arc<Table>>> {
    let mut groups: BTreeMap<String, Vec<Arc<Table>>> = BTreeMap::new();
    graph.tables().for_each(|table| groups.entry(key(table).clone()).or_default().push(table.clone()));
    groups
}

async fn discover(config: &Config, request: &Request, wait: Duration) -> BTreeMap<String, Result<Discovery>> {
    let sources = config
        .sources
        .iter()
        .filter(|source| source.capabilities.is_database && request.selectors.may_touch(source, config));
    let found = join_all(sources.map(|source| async {
        let queries = source.tables.queries();
        let wanted = |table: &TableName, is_inner: bool| source.tables.wants(table, is_inner);
        (source.name.clone(), retry(|| async { source.handle.clone()?.discover(&wanted, &queries, wait).await }).await)
    }));
    found.await.into_iter().collect()
}

async fn inspect(inspector: &mut dyn Inspector, tables: &[Arc<Table>], only: Option<&str>, now: i64) -> Result<Live> {
    let mut schemas: Vec<String> = tables.iter().map(|table| table.name.schema.clone()).collect();
    schemas.dedup();
    let mut live = Live { catalog: inspector.catalog(&schemas, only).await?, progress: BTreeMap::new() };
    for name in tables.iter().flat_map(|table| table.native_pins()) {
        if !live.catalog.natives.contains_key(name) {
            live.catalog.natives.insert(name.to_owned(), inspector.resolve_native(name).await);
        }
    }
    // By the time that one table is observed alone, its schema has been made.
    let queries = tables
        .iter()
        .filter_map(|table| progress_query(table, &live.catalog, only.is_some() || live.has_run_log(table)));
    let queries: Vec<ProgressQuery> = queries.collect();
    let progress = inspector.progress(&queries, now).await?;
    live.progress = queries.iter().map(|query| query.table.to_string()).zip(progress).collect();
    Ok(live)
}

fn progress_query(table: &Table, catalog: &Catalog, has_run_log: bool) -> Option<ProgressQuery> {
    let live =
        catalog.table(&table.name, table.capabilities()).filter(|live| !live.is_view && table.problems.is_empty())?;
    let has = |column: &str| live.column(column, table.capabilities()).is_some();
    let cursor: Option<CursorColumn> = table.cursor.as_ref().map(|rule| rule.column.clone());
    Some(ProgressQuery {
        table: table.name.clone(),
        cursor: cursor.filter(|cursor| has(&cursor.name) && !table.starts_over()),
        has_run_log,
        files: table.is_files()
            && table.declared_strategy() != Some(crate::config::Strategy::Replace)
            && LINEAGE_COLUMNS.iter().all(|(name, _)| has(name))
            && has(sqlload_api::LOADED_AT),
    })
}

/// `tables` are of one source.
async fn survey(
    tables: &[Arc<Table>],
    targets: &BTreeMap<String, Result<Live>>,
    now: i64,
    wait: Duration,
) -> Vec<(String, Result<Extent>)> {
    let ask = |table: &Arc<Table>| {
        let progress = targets.get(&table.target.name)?.as_ref().ok()?.progress_of(table).ok()?;
        let rule = table.cursor.as_ref();
        let window = rule.map(|rule| Window::Range {
            start: rule.start(progress.position.as_ref()),
            end: rule.explicit_end.clone(),
        });
        let bounds_at = rule.and_then(|rule| rule.step()).filter(|_| !table.starts_over()).map(|_| now);
        table
            .problems
            .is_empty()
            .then(|| (table.address(), Survey { scope: table.scope(&progress.files), window, bounds_at }))
    };
    let (addresses, surveys): (Vec<String>, Vec<Survey>) = tables.iter().filter_map(ask).unzip();
    if surveys.is_empty() {
        return Vec::new();
    }
    match retry(|| async { tables[0].source.handle.clone()?.survey(&surveys, wait).await }).await {
        Ok(extents) => addresses.into_iter().zip(extents).collect(),
        Err(error) => addresses.into_iter().map(|address| (address, Err(error.clone()))).collect(),
    }
}
