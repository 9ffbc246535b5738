//! What a table's steps rest on, and how that has changed since.

use std::collections::{BTreeMap, BTreeSet};

use sqlload_api::{SourceColumn, SourceColumns, sha256_hex};

use super::{Basis, FoundColumn};
use crate::graph::Table;
use crate::observe::Observed;

impl Basis {
    pub(super) fn of(table: &Table, observed: &Observed) -> Self {
        let found = observed.columns_of(table);
        let column = |column: &SourceColumn| {
            let SourceColumn { name, kind, native, inferred, widest, note: _ } = column.clone();
            FoundColumn { name, kind, native, inferred, widest }
        };
        let live = observed.live(table).ok().flatten().and_then(|live| table.current(&live.catalog));
        let shape =
            live.map(|current| current.live).map(|live| (&live.name, &live.columns, &live.comment, &live.indexes));
        Self {
            table: table.name.to_string(),
            target: table.target.name.clone(),
            source: table.source.name.clone(),
            origin: table.origin.to_string(),
            declaration: table.settings.declaration.clone(),
            destination: table.target.place.clone(),
            source_columns: found.map(|found| found.columns.iter().map(column).collect()),
            sparse: found.is_some_and(|found| found.sparse),
            live_digest: shape
                .map(|shape| sha256_hex(&serde_json::to_vec(&shape).unwrap_or_default())[..16].to_owned()),
        }
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.target, self.table)
    }

    /// What a selector may call it.
    pub fn names(&self) -> [&str; 4] {
        [&self.source, self.table.split_once('.').map_or(&self.table, |(_, name)| name), &self.table, &self.origin]
    }

    pub fn found(&self) -> Option<SourceColumns> {
        let column = |column: &FoundColumn| {
            let FoundColumn { name, kind, native, inferred, widest } = column.clone();
            SourceColumn { name, kind, native, inferred, widest, note: None }
        };
        Some(SourceColumns { columns: self.source_columns.as_ref()?.iter().map(column).collect(), sparse: self.sparse })
    }

    /// How the declaration and the destination are `now`, where that differs.
    pub(super) fn differences(&self, now: &Self) -> Vec<String> {
        let mut found = changes("", &self.declaration, &now.declaration);
        if self.origin != now.origin {
            found.push(format!("it was loaded from {}, and now is from {}", self.origin, now.origin));
        }
        if let Some((then, now)) = self.destination.as_ref().zip(now.destination.as_ref()).filter(|(a, b)| a != b) {
            found.push(format!("the destination was {then}, and now is {now}"));
        }
        found
    }

    pub(super) fn column_differences(&self, now: &Self) -> Vec<String> {
        let (Some(then), Some(now)) = (&self.source_columns, &now.source_columns) else { return Vec::new() };
        changes("the source column ", &types(then), &types(now))
    }
}

fn types(columns: &[FoundColumn]) -> BTreeMap<String, String> {
    let kind = |column: &FoundColumn| column.native.clone().or(column.kind.as_ref().map(ToString::to_string));
    columns.iter().map(|column| (column.name.clone(), kind(column).unwrap_or("untyped".to_owned()))).collect()
}

fn changes(what: &str, then: &BTreeMap<String, String>, now: &BTreeMap<String, String>) -> Vec<String> {
    let change = |name: &String| match (then.get(name), now.get(name)) {
        (Some(then), Some(now)) if then != now => Some(format!("{what}`{name}` was {then}, and now is {now}")),
        (Some(then), None) => Some(format!("{what}`{name}` ({then}) is gone")),
        (None, Some(now)) => Some(format!("{what}`{name}` ({now}) is new")),
        _ => None,
    };
    then.keys().chain(now.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
}
