//! Runs a plan: shared objects first, then each table under its lock. It emits events, and never prints.

mod hooks;
mod load;
mod outcome;
mod table;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
pub use outcome::*;
use sqlload_api::{Destination, Error, Result};
use table::TableRun;
use tokio_util::sync::CancellationToken;

use crate::config::Target;
use crate::graph::Graph;
use crate::plan::{Action, Plan, Problem, Step};
use crate::retry::retry;

pub struct Options {
    /// Run the load steps too.
    pub loads: bool,
    pub concurrency: usize,
    pub fail_fast: bool,
    pub lock_timeout: Duration,
}

/// What the tables of one run share.
struct Run {
    plan_id: String,
    options: Options,
    listener: Listener,
    interrupt: CancellationToken,
    /// Follows `interrupt`, and under `fail_fast` the first failure.
    stop: CancellationToken,
}

pub async fn execute(
    plan: &Plan,
    graph: &Graph,
    options: Options,
    listener: Listener,
    interrupt: CancellationToken,
) -> Outcome {
    let stop = interrupt.child_token();
    let run = Arc::new(Run { plan_id: plan.id.clone(), options, listener, interrupt, stop });
    if run.options.fail_fast && !plan.errors.is_empty() {
        run.stop.cancel();
    }
    let mut steps: HashMap<String, Vec<Step>> = HashMap::new();
    plan.steps
        .iter()
        .for_each(|step| steps.entry(format!("{}:{}", step.target, step.table)).or_default().push(step.clone()));

    let mut destinations: HashMap<&str, Option<Result<Arc<dyn Destination>>>> = HashMap::new();
    let mut runs = Vec::new();
    for table in graph.tables() {
        let (target, name) = (&table.target, table.name.to_string());
        if !destinations.contains_key(&*target.name) {
            destinations.insert(&target.name, open(&run, plan, target).await);
        }
        let problems = plan
            .errors
            .iter()
            .filter(|problem| problem.target.as_ref() == Some(&target.name) && problem.table.as_ref() == Some(&name));
        let steps = steps.remove(&table.address()).unwrap_or_default();
        runs.push(TableRun::new(
            run.clone(),
            table.clone(),
            steps,
            Problem::joined(problems),
            destinations[&*target.name].clone(),
        ));
    }

    let running = futures::stream::iter(runs).enumerate().map(|(place, table)| async move {
        let unfinished = table.result.clone();
        let crashed =
            |cause| TableResult { status: Status::Failed, error: Some(Error::internal(cause).into()), ..unfinished };
        (place, tokio::spawn(table.finish()).await.unwrap_or_else(crashed))
    });
    let mut results: Vec<(usize, TableResult)> = running.buffer_unordered(run.options.concurrency).collect().await;
    results.sort_by_key(|(place, _)| *place);
    let was_cut_short =
        run.interrupt.is_cancelled() && results.iter().any(|(_, result)| result.status == Status::Skipped);
    let error = was_cut_short.then(|| Error::interrupted().into());
    Outcome::new(error, results.into_iter().map(|(_, result)| result).collect(), plan.warnings.clone())
}

/// Opens a target and makes its schemas. `None` when the run has nothing to write there.
async fn open(run: &Run, plan: &Plan, target: &Target) -> Option<Result<Arc<dyn Destination>>> {
    let steps = || plan.steps.iter().filter(|step| step.target == target.name);
    let has_work = steps().any(|step| run.options.loads || step.load.is_none());
    let has_failures_to_log =
        run.options.loads && plan.targets.iter().any(|info| info.name == target.name && info.has_run_log);
    if !has_work && !has_failures_to_log {
        return None;
    }
    let shared: Vec<String> =
        steps().filter(|step| step.action == Action::CreateSchema).flat_map(|step| step.sql.clone()).collect();
    let opened = retry(|| async {
        let destination = target.connection.handle.clone()?.open(run.options.lock_timeout).await?;
        if !shared.is_empty() && !run.stop.is_cancelled() {
            destination.create_shared(&shared).await?;
        }
        Ok(destination)
    });
    run.interrupt.run_until_cancelled(opened).await
}
