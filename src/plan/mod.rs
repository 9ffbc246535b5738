//! Desired and observed state into steps. No I/O, no clock and no driver.

mod load;
mod schema;
mod shape;
mod strategy;
pub mod windows;
mod wire;

use std::collections::{HashMap, HashSet};

pub use schema::{Standing, standing};
pub use shape::Shape;
use sqlload_api::{Error, LOAD_ID, Progress, RUN_LOG, SourceColumns};
pub use strategy::Writing;
pub use wire::*;

use crate::config::Target;
use crate::graph::{Graph, Request, Resource, Table};
use crate::observe::{Live, Observed};

/// The result is not yet [sealed](Plan::sealed).
pub fn plan(graph: &Graph, observed: &Observed, request: &Request) -> Plan {
    let mut plan = Plan::default();
    plan.warnings.extend(graph.warnings.iter().map(|message| Note {
        target: None,
        table: None,
        column: None,
        message: message.clone(),
    }));
    let mut last_steps: HashMap<_, String> = HashMap::new();
    for (node, resource) in graph.in_order() {
        let steps = match resource {
            Resource::Schema { target, name } => plan.add_schema(target, name, graph, observed),
            Resource::Table(table) => plan.add_table(table, observed, request),
        };
        let mut depends_on: Vec<String> =
            graph.needs(node).filter_map(|needed| last_steps.get(&needed).cloned()).collect();
        for mut step in steps {
            step.depends_on = std::mem::replace(&mut depends_on, vec![step.id.clone()]);
            last_steps.insert(node, step.id.clone());
            plan.steps.push(step);
        }
    }
    // A schema whose tables are all blocked need not exist.
    let needed: HashSet<String> = plan.steps.iter().flat_map(|step| step.depends_on.clone()).collect();
    plan.steps.retain(|step| step.action != Action::CreateSchema || needed.contains(&step.id));
    plan
}

/// What a table needs in order to take rows with these columns. A load asks again whenever it finds columns.
pub struct Diff {
    pub shape: Shape,
    pub writing: Writing,
    pub steps: Vec<Step>,
}

pub fn diff(table: &Table, found: &SourceColumns, live: &Live, progress: &Progress) -> Result<Diff, Vec<Error>> {
    let current = live.catalog.table(&table.name, table.capabilities());
    if current.is_some_and(|current| current.is_view) {
        let problem = Error::config("not_a_table", format!("{} exists, and is not a table", table.name));
        return Err(vec![problem.help("drop it, or set another `table_name`")]);
    }
    let (shape, mut problems) = Shape::of(table, found, current, &progress.provisional, &live.catalog.natives);
    match Writing::of(table, &shape, current, progress) {
        Ok(writing) if problems.is_empty() => {
            Ok(Diff { steps: schema::table_steps(table, &shape, &writing, current), shape, writing })
        }
        outcome => {
            problems.extend(outcome.err().into_iter().flatten());
            Err(problems)
        }
    }
}

impl Plan {
    fn add_schema(&mut self, target: &Target, name: &str, graph: &Graph, observed: &Observed) -> Vec<Step> {
        let live = observed.targets.get(&target.name).and_then(|live| live.as_ref().ok());
        let has_run_log = live.is_some_and(|live| live.catalog.tables.iter().any(|table| table.name.name == RUN_LOG));
        let info = TargetInfo { name: target.name.clone(), kind: target.connection.kind.name.to_owned(), has_run_log };
        if !self.targets.contains(&info) {
            self.targets.push(info);
        }
        let Some(live) = live else { return Vec::new() };
        if graph.is_complete {
            let (capabilities, database) = (target.dialect.capabilities(), target.database());
            let neighbours = graph.tables().filter(|table| table.target.database() == database);
            let declared: HashSet<String> =
                neighbours.map(|table| capabilities.name_key(&table.name.to_string())).collect();
            let ours = live.catalog.tables.iter().filter(|table| {
                capabilities.same_name(&table.name.schema, name)
                    && !table.is_view
                    && table.column(LOAD_ID, capabilities).is_some()
            });
            for table in ours.filter(|table| !declared.contains(&capabilities.name_key(&table.name.to_string()))) {
                let message = "is loaded by no declaration, and is kept".to_owned();
                self.drift.push(Note {
                    target: Some(target.name.clone()),
                    table: Some(table.name.to_string()),
                    column: None,
                    message,
                });
            }
        }
        schema::create_schema(target, name, &live.catalog).into_iter().collect()
    }

    fn add_table(&mut self, table: &Table, observed: &Observed, request: &Request) -> Vec<Step> {
        let is_whole = table.cursor.is_none() || (table.starts_over() && !table.reload);
        if request.is_backfill() && is_whole && table.problems.is_empty() {
            self.skipped.push(note(table, None, "is not loaded by cursor, so a range does not apply to it"));
            return Vec::new();
        }
        self.table_steps(table, observed).unwrap_or_else(|errors| {
            let (target, name) = (Some(table.target.name.clone()), Some(table.name.to_string()));
            for problem in
                errors.into_iter().map(|error| Problem { target: target.clone(), table: name.clone(), ..error.into() })
            {
                if !self.errors.contains(&problem) {
                    self.errors.push(problem);
                }
            }
            self.summary.blocked += 1;
            Vec::new()
        })
    }

    fn table_steps(&mut self, table: &Table, observed: &Observed) -> Result<Vec<Step>, Vec<Error>> {
        let with = |error: Error| table.problems.iter().cloned().chain([error]).collect::<Vec<_>>();
        let nothing = Ok(Live::default());
        let live = observed
            .targets
            .get(&table.target.name)
            .unwrap_or(&nothing)
            .as_ref()
            .map_err(|error| with(error.clone()))?;
        let extent = observed.extents.get(&table.address()).cloned().transpose().map_err(with)?.unwrap_or_default();
        let progress = live.progress_of(table);
        let diff = match extent.columns.as_ref().or(table.described.columns.as_ref()) {
            Some(found) => diff(table, found, live, &progress.clone().unwrap_or_default()),
            // The source was not surveyed, and the cause is here or among the table's problems.
            None => Err(progress.clone().err().into_iter().collect()),
        };
        let Diff { shape, writing, mut steps } = match diff {
            Ok(diff) if table.problems.is_empty() => diff,
            outcome => return Err(table.problems.iter().cloned().chain(outcome.err().into_iter().flatten()).collect()),
        };
        let progress = progress.map_err(with)?;
        if shape.fields.is_empty() {
            // No file has shown a value yet. The first load that finds a row creates the table.
            steps.retain(|step| step.action != Action::CreateTable);
        }
        let load = load::step(table, &shape, &writing, &progress, &extent).map_err(with)?;

        let warnings = shape.warnings.iter().chain(&writing.warnings).chain(&extent.warnings);
        self.warnings.extend(warnings.map(|message| note(table, None, message)));
        if load::starts_late(table, &progress) {
            self.warnings.push(note(
                table,
                None,
                "will lack the rows below --start-cursor until a backfill loads them",
            ));
        }
        if progress.has_future_rows {
            self.warnings.push(note(
                table,
                None,
                "some cursor values lie more than a day ahead; they load, but are not the position",
            ));
        }
        self.drift
            .extend(shape.drift.iter().map(|column| note(table, Some(column), "is no longer loaded, and is kept")));
        match steps.first().map(|step| step.action) {
            Some(Action::CreateTable) => self.summary.create += 1,
            Some(_) => self.summary.change += 1,
            None => {}
        }
        self.summary.load += 1;
        steps.push(load);
        Ok(steps)
    }
}

fn note(table: &Table, column: Option<&String>, message: &str) -> Note {
    Note {
        target: Some(table.target.name.clone()),
        table: Some(table.name.to_string()),
        column: column.cloned(),
        message: message.to_owned(),
    }
}

impl Step {
    /// `detail` tells apart the steps of one action on one table.
    fn new(
        action: Action,
        target: &Target,
        table: &sqlload_api::TableName,
        detail: Option<&str>,
        reason: impl Into<String>,
    ) -> Self {
        let subject = if table.name == RUN_LOG { table.schema.clone() } else { table.to_string() };
        let id = [Some(&*target.name), Some(&subject), Some(&word(action)), detail]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(":");
        Self {
            id,
            action,
            target: target.name.clone(),
            connection: target.connection.name.clone(),
            table: table.to_string(),
            reason: reason.into(),
            sql: Vec::new(),
            hazards: Vec::new(),
            depends_on: Vec::new(),
            columns: Vec::new(),
            load: None,
        }
    }
}
