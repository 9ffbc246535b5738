//! `plan`, `apply` and `load`: the pipeline from config to report.

use std::io::{IsTerminal, stderr};

use sqlload_api::temporal::now;
use sqlload_api::{Error, Registry};
use tokio_util::sync::CancellationToken;

use super::args::{Cli, Pace, Scope};
use super::console::{Console, Exit};
use super::project;
use crate::config::Config;
use crate::execute::{Options, execute};
use crate::graph::Graph;
use crate::observe::observe;
use crate::plan::{Action, Hazard, Plan, Problem, plan};
use crate::report;

pub struct Session<'a> {
    pub cli: &'a Cli,
    pub registry: &'a Registry,
    pub console: Console,
    pub interrupt: CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Apply,
    Load { reload: bool, yes: bool },
}

impl Session<'_> {
    pub fn read_config(&mut self, target: Option<&str>) -> Result<Config, Vec<Error>> {
        project::read(
            self.cli.config.as_deref(),
            target.filter(|name| !name.is_empty()),
            self.registry,
            &mut self.console.file,
        )
    }

    pub async fn plan(mut self, scope: &Scope, reload: bool, with_sql: bool) -> Exit {
        match self.make_plan(scope, reload).await {
            Ok((_, _, plan)) => self.console.report(&plan, || report::plan_text(&plan, with_sql), &plan.errors),
            Err(errors) => {
                let plan = Plan { errors: self.console.problems(errors), ..Plan::default() }.sealed(new_id());
                self.console.report(&plan, String::new, &plan.errors)
            }
        }
    }

    pub async fn execute(mut self, scope: &Scope, pace: &Pace, mode: Mode) -> Exit {
        let (config, graph, plan) = match self.make_plan(scope, matches!(mode, Mode::Load { reload: true, .. })).await {
            Ok(planned) => planned,
            Err(errors) => return self.console.could_not_start(errors),
        };
        if matches!(mode, Mode::Load { yes: false, .. })
            && let Err(refusal) = self.confirm(&plan).await
        {
            return self.console.could_not_start(vec![refusal]);
        }
        self.console
            .tell(&(report::notes_text("Skipped", &plan.skipped) + &report::notes_text("Warnings", &plan.warnings)));

        let loads = mode != Mode::Apply;
        let concurrency = pace.concurrency.map_or(config.concurrency, usize::from);
        let options = Options { loads, concurrency, fail_fast: pace.fail_fast, lock_timeout: self.cli.lock_timeout };
        let mut outcome =
            execute(&plan, &graph, options, report::listener(stderr().is_terminal()), self.interrupt.clone()).await;
        self.console.file.locate(outcome.tables.iter_mut().filter_map(|table| table.error.as_mut()));

        // A blocked table's problems are shown one by one, as the plan has them.
        let is_blocked = |name: &String| plan.errors.iter().any(|problem| problem.table.as_ref() == Some(name));
        let failures = outcome.tables.iter().filter(|table| !is_blocked(&table.table));
        let failures =
            failures.filter_map(|table| Some(Problem { table: Some(table.table.clone()), ..table.error.clone()? }));
        let problems: Vec<Problem> = plan.errors.iter().cloned().chain(failures).chain(outcome.error.clone()).collect();
        self.console.report(&outcome, || report::outcome_text(&outcome, loads), &problems)
    }

    async fn make_plan(&mut self, scope: &Scope, reload: bool) -> Result<(Config, Graph, Plan), Vec<Error>> {
        let (config, request) = (self.read_config(scope.target.as_deref())?, scope.request(reload));
        // A file that was cut short would otherwise pass for a run with nothing to do.
        if config.sources.is_empty() {
            let problem = Error::config("no_sources", "the config declares no source");
            return Err(vec![problem.help("add a [sources.NAME] section; `sqlload init` writes an example")]);
        }
        let observing = self.interrupt.run_until_cancelled(observe(&config, &request, now(), self.cli.lock_timeout));
        let (graph, observed) = observing.await.unwrap_or(Err(Error::interrupted())).map_err(|error| vec![error])?;
        let mut plan = plan(&graph, &observed, &request);
        self.console.file.locate(&mut plan.errors);
        Ok((config, graph, plan.sealed(new_id())))
    }

    async fn confirm(&self, plan: &Plan) -> Result<(), Error> {
        let risk = match plan.steps.iter().any(|step| step.action == Action::Reload) {
            true => "a reload deletes every row of these tables before it loads them again",
            false if plan.has_hazard(Hazard::SkipsRows) => {
                "--start-cursor lies above a table's position, so the rows between would never load"
            }
            false => return Ok(()),
        };
        self.console.tell(&format!("{}\n", report::plan_text(plan, false)));
        if !self.console.can_ask() {
            return Err(Error::config("needs_consent", risk).help("add --yes to go ahead"));
        }
        match self.interrupt.run_until_cancelled(self.console.agrees(&format!("Note that {risk}. Go ahead?"))).await {
            Some(true) => Ok(()),
            _ => Err(Error::config("needs_consent", "nothing was changed").help("answer y, or add --yes, to go ahead")),
        }
    }
}

fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
