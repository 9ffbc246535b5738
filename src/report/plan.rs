//! A plan to read at a glance, changes first.

use sqlload_api::printable;

use super::{columns, count, grouped};
use crate::config::NullCursor;
use crate::plan::{Action, ColumnChange, Commits, Hazard, Load, Note, Plan, Route, Step, plain, word};

pub fn plan_text(plan: &Plan, with_sql: bool) -> String {
    let mut text = String::new();
    for target in &plan.targets {
        let steps: Vec<&Step> = plan.steps.iter().filter(|step| step.target == target.name).collect();
        let mut tables: Vec<&[&Step]> = steps.chunk_by(|a, b| a.table == b.table).collect();
        tables.sort_by_key(|steps| (steps[0].action != Action::CreateSchema, steps[0].load.is_some()));
        let mut blocked: Vec<&String> = plan
            .errors
            .iter()
            .filter(|error| error.target.as_ref() == Some(&target.name))
            .filter_map(|error| error.table.as_ref())
            .collect();
        blocked.dedup();

        text += &format!("{} ({})\n\n", printable(&target.name), target.kind);
        text.extend(blocked.into_iter().map(|table| format!("  ! {}   blocked\n", printable(table))));
        text.extend(tables.into_iter().map(|steps| table_text(steps, with_sql)));
        text += "\n";
    }
    for (title, notes) in [("Skipped", &plan.skipped), ("Drift", &plan.drift), ("Warnings", &plan.warnings)] {
        text += &notes_text(title, notes);
    }
    let summary = &plan.summary;
    let blocked = if summary.blocked > 0 { format!(", {} blocked", summary.blocked) } else { String::new() };
    text + &format!(
        "Plan: {} to create, {} to change, {} to load{blocked}.\n",
        summary.create, summary.change, summary.load
    )
}

pub fn notes_text(title: &str, notes: &[Note]) -> String {
    let line = |note: &Note| {
        let subject =
            [&note.table, &note.column].into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(".");
        let subject = if subject.is_empty() { subject } else { subject + ": " };
        format!("  {}\n", printable(&(subject + &note.message)))
    };
    if notes.is_empty() { String::new() } else { format!("{title}:\n{}\n", notes.iter().map(line).collect::<String>()) }
}

fn table_text(steps: &[&Step], with_sql: bool) -> String {
    let first = steps[0];
    let heading = match first.action {
        Action::CreateSchema => format!("+ {}   create, since {}", first.table, first.reason),
        Action::CreateTable => format!("+ {}   create, {}", first.table, count(first.columns.len() as u64, "column")),
        Action::Load | Action::Reload => format!("  {}", first.table),
        _ => format!("~ {}", first.table),
    };
    let mut text = format!("  {}\n", printable(&heading));
    text += &columns(steps.iter().flat_map(|step| change_rows(step)), 6);
    let load_rows = steps.iter().flat_map(|step| step.load.iter().flat_map(|load| load_rows(step, load)));
    let mut hazards: Vec<Hazard> = steps.iter().flat_map(|step| step.hazards.clone()).collect();
    hazards.dedup();
    let hazard_rows = hazards.into_iter().map(|hazard| ("risk", format!("{}: {}", word(hazard), meaning(hazard))));
    text.extend(load_rows.chain(hazard_rows).map(|(label, line)| format!("      {label:<7}{}\n", printable(&line))));
    if with_sql {
        text.extend(steps.iter().flat_map(|step| &step.sql).map(|sql| format!("        {};\n", printable(sql))));
    }
    text
}

fn change_rows(step: &Step) -> Vec<Vec<String>> {
    let kind = |kind: &Option<sqlload_api::Type>| kind.as_ref().map_or(String::new(), ToString::to_string);
    let added = |column: &ColumnChange| {
        vec![
            format!("+ {}", column.name),
            kind(&column.after),
            if column.inferred { "inferred" } else { "" }.to_owned(),
        ]
    };
    let changes = step.columns.iter();
    match step.action {
        // Declared types hold no surprise. Inferred ones are what a reviewer must check.
        Action::CreateTable => changes.filter(|column| column.inferred).map(added).collect(),
        Action::AddColumn => changes.map(added).collect(),
        Action::RetypeColumn => changes
            .map(|column| {
                vec![
                    format!("~ {}", column.name),
                    format!("{} → {}", kind(&column.before), kind(&column.after)),
                    step.reason.clone(),
                ]
            })
            .collect(),
        Action::CreateIndex => {
            vec![vec!["+ (index)".to_owned(), changes.map(|column| &*column.name).collect::<Vec<_>>().join(", ")]]
        }
        Action::SetComment => vec![vec!["~ (comment)".to_owned(), step.reason.clone()]],
        Action::CreateSchema | Action::Load | Action::Reload => Vec::new(),
    }
}

fn load_rows(step: &Step, load: &Load) -> Vec<(&'static str, String)> {
    let key = if load.key.is_empty() { String::new() } else { format!(" on {}", load.key.join(", ")) };
    let mut parts = vec![format!("{}{key}", load.strategy.name())];
    if let Some(cursor) = &load.cursor {
        let from = cursor.start.as_ref().map_or("the beginning".to_owned(), plain);
        let until = cursor.end.as_ref().map_or(String::new(), |end| format!(" until before {}", plain(end)));
        parts.push(format!("{} from {from}{until}", cursor.column));
        parts.extend((cursor.null_cursor == NullCursor::Include).then(|| "NULL cursors too".to_owned()));
    }
    parts.extend(
        load.files.map(|files| if files == 0 { "no files to read".to_owned() } else { count(files as u64, "file") }),
    );
    parts.extend(
        load.estimated_rows
            .filter(|_| load.files != Some(0))
            .map(|rows| format!("about {}", count(rounded(rows), "row"))),
    );
    parts.extend((load.route == Route::Direct).then(|| "direct".to_owned()));

    let batch = match (&load.windows, load.commits) {
        (Some(windows), _) => Some(format!("{} of {}", count(windows.count, "window"), windows.step)),
        (None, Commits::BySize) if load.files.is_none() => {
            Some("a commit about every 1 GB, in cursor order".to_owned())
        }
        (None, Commits::BySize) if load.files > Some(1) => {
            Some(format!("a commit every {} files or about 1 GB", grouped(1000)))
        }
        (None, _) if load.cursor.is_some() => Some("one commit".to_owned()),
        (None, _) => None,
    };
    let mut rows = vec![(if step.action == Action::Reload { "reload" } else { "load" }, parts.join(", "))];
    rows.extend(batch.map(|batch| ("batch", batch)));
    rows.extend(load.notes.iter().map(|note| ("note", note.clone())));
    rows
}

/// An estimate deserves no more than two digits.
fn rounded(rows: u64) -> u64 {
    let unit = 10_u64.pow(rows.max(1).ilog10().saturating_sub(1));
    rows.saturating_add(unit / 2) / unit * unit
}

fn meaning(hazard: Hazard) -> &'static str {
    match hazard {
        Hazard::RewritesTable => "the table may be rewritten",
        Hazard::LocksTable => "other writers wait meanwhile",
        Hazard::DeletesRows => "stored rows give way to the ones read",
        Hazard::SkipsRows => "rows between the position and the start will never load",
        Hazard::HoldsSnapshot => "one snapshot stays open on the source across commits",
    }
}
