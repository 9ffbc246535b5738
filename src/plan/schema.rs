//! The steps that bring a live schema or table to its desired shape.

use sqlload_api::{Capabilities, Catalog, Column, Field, Fit, LiveTable, RUN_LOG, SchemaChange, TableName};

use super::{Action, ColumnChange, Hazard, Shape, Step, Writing};
use crate::config::Target;
use crate::graph::Table;

pub(super) fn create_schema(target: &Target, schema: &str, catalog: &Catalog) -> Option<Step> {
    let (log, capabilities) = (TableName::new(schema, RUN_LOG), target.dialect.capabilities());
    if catalog.table(&log, capabilities).is_some() {
        return None;
    }
    // Even `IF NOT EXISTS` needs the right to create schemas, so it is left out where it can be.
    let exists = catalog.schemas.iter().any(|live| capabilities.same_name(live, schema));
    let changes = [(!exists).then_some(SchemaChange::CreateSchema(schema)), Some(SchemaChange::CreateRunLog(schema))];
    let reason = if exists { "the schema has no run log" } else { "the schema does not exist" };
    let sql = changes.iter().flatten().flat_map(|change| target.dialect.schema_sql(change)).collect();
    Some(Step { sql, ..Step::new(Action::CreateSchema, target, &log, None, reason) })
}

pub(super) fn table_steps(table: &Table, shape: &Shape, writing: &Writing, live: Option<&LiveTable>) -> Vec<Step> {
    let Some(live) = live else { return vec![create_table(table, shape, writing)] };
    let capabilities = table.capabilities();
    let mut steps: Vec<Step> =
        shape.all().filter_map(|field| alter_column(table, field, live.column(&field.name, capabilities))).collect();
    for index in writing.indexes(table, shape).iter().filter(|index| !has_index(live, &index.columns)) {
        let step = step(
            table,
            Action::CreateIndex,
            Some(&index.columns.join(",")),
            "loads look rows up by it",
            &[SchemaChange::CreateIndex(&table.name, index)],
        );
        let indexed = index.columns.iter().filter_map(|name| shape.all().find(|field| field.name == *name));
        let columns = indexed.map(|field| change(table, field, Some(&column(table, field)))).collect();
        steps.push(Step { columns, hazards: vec![Hazard::LocksTable], ..step });
    }
    if let Some(comment) = table.comment().filter(|comment| live.comment.as_ref() != Some(comment)) {
        steps.push(step(
            table,
            Action::SetComment,
            None,
            "the description changed",
            &[SchemaChange::SetComment(&table.name, comment)],
        ));
    }
    steps
}

fn create_table(table: &Table, shape: &Shape, writing: &Writing) -> Step {
    let columns: Vec<Column> = shape.all().map(|field| column(table, field)).collect();
    let indexes = writing.indexes(table, shape);
    let mut changes = vec![SchemaChange::CreateTable(&table.name, &columns)];
    changes.extend(indexes.iter().map(|index| SchemaChange::CreateIndex(&table.name, index)));
    changes.extend(table.comment().map(|comment| SchemaChange::SetComment(&table.name, comment)));
    let step = step(table, Action::CreateTable, None, "the table does not exist", &changes);
    Step { columns: shape.all().map(|field| change(table, field, None)).collect(), ..step }
}

fn alter_column(table: &Table, field: &Field, live: Option<&Column>) -> Option<Step> {
    let wanted = column(table, field);
    let step = match live {
        Some(live) if live.kind == wanted.kind => return None,
        Some(_) => {
            let change = SchemaChange::Retype(&table.name, &wanted);
            Step {
                hazards: vec![Hazard::RewritesTable],
                ..step(table, Action::RetypeColumn, Some(&field.name), "its type was provisional", &[change])
            }
        }
        None => step(
            table,
            Action::AddColumn,
            Some(&field.name),
            "the column is new",
            &[SchemaChange::AddColumn(&table.name, &wanted)],
        ),
    };
    Some(Step { columns: vec![change(table, field, live)], ..step })
}

fn step(table: &Table, action: Action, detail: Option<&str>, reason: &str, changes: &[SchemaChange]) -> Step {
    let sql = changes.iter().flat_map(|change| table.target.dialect.schema_sql(change)).collect();
    Step { sql, ..Step::new(action, &table.target, &table.name, detail, reason) }
}

fn column(table: &Table, field: &Field) -> Column {
    Column { name: field.name.clone(), kind: table.target.dialect.stored_as(&field.stored) }
}

fn change(table: &Table, field: &Field, live: Option<&Column>) -> ColumnChange {
    let Column { name, kind } = column(table, field);
    ColumnChange {
        name,
        before: live.map(|live| live.kind.clone()),
        after: Some(kind),
        masked: false,
        inferred: field.fit == Fit::Guessed,
    }
}

fn has_index(live: &LiveTable, columns: &[String]) -> bool {
    live.indexes.iter().any(|index| index.starts_with(columns))
}

/// How a schema step stands to the table as it is now.
#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    Pending,
    Done,
    /// Neither as it was planned on, nor as the step would leave it.
    Stale,
}

pub fn standing(step: &Step, live: Option<&LiveTable>, capabilities: &Capabilities) -> Standing {
    let Some(live) = live else {
        return if step.action == Action::CreateTable { Standing::Pending } else { Standing::Stale };
    };
    let kind = |change: &ColumnChange| live.column(&change.name, capabilities).map(|column| column.kind.clone());
    let is_before = step.columns.iter().all(|change| kind(change) == change.before);
    // Another run may have settled an inferred column on another type.
    let is_after =
        step.columns.iter().all(|change| kind(change) == change.after || (change.inferred && kind(change).is_some()));
    match step.action {
        Action::SetComment => Standing::Pending,
        Action::CreateIndex
            if has_index(live, &step.columns.iter().map(|change| change.name.clone()).collect::<Vec<_>>()) =>
        {
            Standing::Done
        }
        Action::CreateIndex => Standing::Pending,
        Action::AddColumn | Action::RetypeColumn if is_before => Standing::Pending,
        _ if is_after => Standing::Done,
        _ => Standing::Stale,
    }
}
