//! What one table needs in order to take rows with given columns. A load asks again whenever it finds columns.

use sqlload_api::{Error, Progress, SourceColumns, toml_key};

use super::masks::Masking;
use super::schema::TableSteps;
use super::{Action, Shape, Step, Writing, word};
use crate::graph::Table;
use crate::observe::Live;

pub struct Diff {
    pub shape: Shape,
    pub writing: Writing,
    pub masking: Masking,
    pub steps: Vec<Step>,
}

pub fn diff(table: &Table, found: &SourceColumns, live: &Live, progress: &Progress) -> Result<Diff, Vec<Error>> {
    let current = table.current(&live.catalog);
    let current = current.as_ref();
    if current.is_some_and(|current| current.live.is_view) {
        let problem = Error::config("not_a_table", format!("{} exists, and is not a table", table.name));
        return Err(vec![problem.help("drop it, or set another `table_name`")]);
    }
    let (shape, mut problems) = Shape::of(table, found, current, progress, &live.catalog.natives);
    let masking = Masking::of(table, &shape, current, progress).map_err(|problem| problems.push(problem));
    let writing = Writing::of(table, &shape, current.map(|current| &*current.renamed), progress);
    let (Ok(masking), Ok(writing), true) =
        (masking, writing.map_err(|found| problems.extend(found)), problems.is_empty())
    else {
        return Err(problems);
    };
    let steps = TableSteps { table, shape: &shape, writing: &writing, masking: &masking, live }.of(current)?;
    Ok(Diff { shape, writing, masking, steps })
}

/// Why schema steps that the table needs may not run.
pub fn refusals(table: &Table, steps: &[Step]) -> Vec<Error> {
    if let Some(step) = steps.first().filter(|_| table.permits.no_schema_changes) {
        return vec![schema_changes_forbidden(&format!("{}, since {}", word(step.action), step.reason))];
    }
    let rebuilds = steps.iter().filter(|step| step.action == Action::RebuildTable && step.consent.is_none());
    let refusal = |step: &Step| {
        let column = step.columns.first()?;
        let (name, before, after) = (&column.name, column.before.as_ref()?, column.after.as_ref()?);
        let message =
            format!("`{name}` would change from {before} to {after}, which rebuilds the table: {}", step.reason);
        let [before, after] = [before, after].map(|kind| serde_json::Value::from(kind.to_string()));
        let key = toml_key(name);
        Some(Error::config("needs_consent", message).help(format!(
            "agree with allow_rebuild = {{ {key} = {after} }} or --allow-type-change-rebuild, \
             or keep the type with columns = {{ {key} = {before} }}"
        )))
    };
    rebuilds.filter_map(refusal).collect()
}

pub(super) fn schema_changes_forbidden(what: &str) -> Error {
    Error::config("schema_changes_pending", format!("--no-schema-changes forbids {what}")).help(
        "run `sqlload apply` first; what only a load finds needs a pin in `columns`, or one load without the flag",
    )
}
