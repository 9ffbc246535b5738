//! Each folder of `golden/` is a config and what was observed, with the plan and the errors that they must give.
//!
//! `UPDATE_GOLDEN=1 cargo test --test golden` rewrites the outputs.

use std::error::Error;
use std::fs;
use std::path::Path;

use serde_json::Value;
use sqlload::config::{Config, Surroundings};
use sqlload::graph::{Graph, Request};
use sqlload::observe::Observed;
use sqlload::plan::{Plan, Problem, plan};
use sqlload::report::{ConfigFile, plan_text};
use sqlload_api::settings::Environment;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct NothingSet;

impl Environment for NothingSet {
    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn secret_file(&self, _: &Path) -> sqlload_api::Result<String> {
        Ok(String::new())
    }
}

#[test]
fn every_case_gives_its_outputs() -> Result<()> {
    let mut differences = Vec::new();
    for case in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("golden"))? {
        let case = case?.path();
        for (name, found) in outputs(&case).map_err(|cause| format!("{}: {cause}", case.display()))? {
            differences.extend(compare(&case.join(name), &found)?);
        }
    }
    assert!(differences.is_empty(), "{}\nIf that is right, run again with UPDATE_GOLDEN=1.", differences.join("\n"));
    Ok(())
}

/// An output that is empty has no file.
fn compare(path: &Path, found: &str) -> Result<Option<String>> {
    let expected = fs::read_to_string(path).unwrap_or_default();
    if expected == found {
        return Ok(None);
    }
    if std::env::var_os("UPDATE_GOLDEN").is_none() {
        let diff = similar::TextDiff::from_lines(&*expected, found);
        return Ok(Some(diff.unified_diff().header(&path.to_string_lossy(), "found").to_string()));
    }
    if found.is_empty() {
        fs::remove_file(path)?
    } else {
        fs::write(path, found)?
    }
    Ok(None)
}

fn outputs(case: &Path) -> Result<Vec<(&'static str, String)>> {
    let text = fs::read_to_string(case.join("sqlload.toml"))?;
    let file = ConfigFile::new("sqlload.toml".to_owned(), &text);
    let registry = sqlload::cli::built_in();
    let surroundings =
        Surroundings { dir: Path::new("/project"), registry: &registry, environment: &NothingSet, target: None };
    let config = match Config::parse(&text, &surroundings) {
        Ok(config) => config,
        Err(errors) => {
            let problems: Vec<Problem> = errors.into_iter().map(Problem::from).collect();
            return Ok(vec![("errors.txt", file.render(&problems, false))]);
        }
    };
    let mut plan = plan_of(case, &config)?;
    file.locate(&mut plan.errors);
    let plan = plan.sealed("golden".to_owned());
    Ok(vec![
        ("plan.txt", plan_text(&plan, false)),
        ("plan.json", serde_json::to_string_pretty(&plan)? + "\n"),
        ("errors.txt", file.render(&plan.errors, false)),
    ])
}

fn plan_of(case: &Path, config: &Config) -> Result<Plan> {
    let observed: Observed = serde_json::from_str(&fs::read_to_string(case.join("observed.json"))?)?;
    let flags: Value = serde_json::from_str(&fs::read_to_string(case.join("flags.json")).unwrap_or("{}".to_owned()))?;
    let request = Request {
        reload: flags["reload"] == true,
        start_cursor: flags["start_cursor"].as_str().map(str::to_owned),
        end_cursor: flags["end_cursor"].as_str().map(str::to_owned),
        ..Request::default()
    };
    Ok(plan(&Graph::compile(config, &request, &observed.sources)?, &observed, &request))
}
