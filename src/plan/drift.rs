//! What the destination holds and nothing loads any more. It is listed, and never dropped.

use std::collections::HashSet;

use sqlload_api::{Catalog, LOAD_ID, nearest, toml_key};

use super::{Action, Diff, Note, note};
use crate::config::Target;
use crate::graph::{Current, Graph, Table};

pub(super) fn tables(graph: &Graph, target: &Target, schema: &str, catalog: &Catalog) -> Vec<Note> {
    let (capabilities, database) = (target.dialect.capabilities(), target.database());
    let neighbours = graph.tables().filter(|table| table.target.database() == database);
    let declared: HashSet<String> = neighbours
        .filter_map(|table| table.current(catalog))
        .map(|current| capabilities.name_key(&current.live.name.to_string()))
        .collect();
    let ours = catalog.tables().iter().filter(|table| {
        capabilities.same_name(&table.name.schema, schema)
            && !table.is_view
            && table.column(LOAD_ID, capabilities).is_some()
    });
    ours.filter(|table| !declared.contains(&capabilities.name_key(&table.name.to_string())))
        .map(|table| Note {
            target: Some(target.name.clone()),
            table: Some(table.name.to_string()),
            column: None,
            message: "is loaded by no declaration, and is kept".to_owned(),
        })
        .collect()
}

/// One column gone and one new may be a rename, which only the user can tell.
pub(super) fn columns(table: &Table, diff: &Diff, current: &Current) -> Vec<Note> {
    let added = diff.steps.iter().filter(|step| step.action == Action::AddColumn).flat_map(|step| &step.columns);
    let drifted = |old: &String| {
        let mut message = "is no longer loaded, and is kept".to_owned();
        let kind = current.renamed.column(old, table.capabilities()).map(|column| &column.kind);
        let mut candidates: Vec<_> = added.clone().collect();
        candidates.sort_by_key(|column| column.after.as_ref() != kind);
        let names: Vec<String> = candidates.iter().map(|column| column.name.clone()).collect();
        let is_gone = table.find_column(old, &diff.shape.source_names, String::as_str).is_none();
        if let Some(new) = nearest(old, &names).or(names.first()).filter(|_| is_gone) {
            let (old, new) = (toml_key(old), serde_json::Value::from(new.as_str()));
            message += &format!("; if it was renamed, keep its values with renamed_columns = {{ {old} = {new} }}");
        }
        note(table, Some(old), &message)
    };
    diff.shape.drift.iter().map(drifted).collect()
}
