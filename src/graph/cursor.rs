//! A database table's cursor settings, typed by its column.

use sqlload_api::temporal::DAY;
use sqlload_api::{Cursor, CursorColumn, CursorKind, Distance, Error, Result, Span, Type};

use super::{Request, Table};
use crate::config::{BatchSize, NullCursor};

#[derive(Debug, Clone)]
pub struct CursorRule {
    pub source_name: String,
    /// By the destination's name for it.
    pub column: CursorColumn,
    first: Option<Cursor>,
    pub lookback: Option<Distance>,
    pub batch_size: Option<BatchSize>,
    pub nulls: NullCursor,
    /// From the command line.
    pub explicit_start: Option<Cursor>,
    pub explicit_end: Option<Cursor>,
}

impl CursorRule {
    pub(super) fn of(table: &Table, request: &Request) -> Result<Option<Self>, Vec<Error>> {
        let settings = &table.settings;
        let (Some(setting), Some(found)) = (settings.cursor_column.get(), &table.described.columns) else {
            return Ok(None);
        };
        let Some(column) = table.find_column(setting, &found.columns, |column| &column.name) else {
            let mut problem = Error::config(
                "unknown_column",
                format!("cursor column `{}` is not in {}", setting.value, table.origin),
            )
            .at(&setting.span)
            .suggest(setting, found.columns.iter().map(|column| &column.name));
            if settings.cursor_column.own().is_none() {
                problem =
                    problem.help("this is a default: give the table its own `cursor_column`, or set that to false");
            }
            return Err(vec![problem]);
        };
        let kind = kind_of(&column.name, column.kind.as_ref().unwrap_or(&Type::Text), &setting.span)
            .map_err(|problem| vec![problem])?;
        let name = table.destination_name(&column.name).map_err(|problem| vec![problem])?;

        let mut problems = Vec::new();
        let mut value = |what: &str, text: Option<&String>, span: Option<&Span>| {
            let named =
                |problem: Error| Error { message: format!("{what}: {problem}"), span: span.cloned(), ..problem };
            kind.parse(text?).map_err(|problem| problems.push(named(problem))).ok()
        };
        let start = settings.cursor_start.get();
        let rule = Self {
            source_name: column.name.clone(),
            column: CursorColumn { name, kind },
            first: value("`cursor_start`", start.map(|start| &start.0), start.map(|start| &start.span)),
            explicit_start: value("--start-cursor", request.start_cursor.as_ref(), None),
            explicit_end: value("--end-cursor", request.end_cursor.as_ref(), None),
            lookback: settings.lookback.value().copied(),
            batch_size: request.batch_size.or(settings.batch_size.value().copied()),
            nulls: settings.null_cursor.value().copied().unwrap_or_default(),
        };
        problems.extend(rule.misfits(table, request));
        if problems.is_empty() { Ok(Some(rule)) } else { Err(problems) }
    }

    fn misfits(&self, table: &Table, request: &Request) -> Vec<Error> {
        let (settings, kind) = (&table.settings, self.column.kind);
        let unsuited = |key: &str, distance: Distance, span: Option<&Span>| {
            let help = match kind {
                CursorKind::Text => "a text cursor has no distances: remove it",
                _ if kind.is_number() => "give a whole number",
                CursorKind::Date => "give whole days, such as \"1d\"",
                _ => "give a length of time, such as \"1h\"",
            };
            let problem = Error::config(
                "invalid_value",
                format!("a {key} of {distance} does not suit the cursor `{}`", self.source_name),
            );
            Error { span: span.cloned(), ..problem.help(help) }
        };
        let mut problems = Vec::new();
        if let Some(lookback) = settings.lookback.get().filter(|lookback| !lookback.suits(kind)) {
            problems.push(unsuited("`lookback`", lookback.value, Some(&lookback.span)));
        }
        if let Some(BatchSize::Step(step)) = self.batch_size
            && (!step.suits(kind)
                || (kind == CursorKind::Date && matches!(step, Distance::Micros(micros) if micros % DAY != 0)))
        {
            problems.push(unsuited(
                "batch size",
                step,
                settings.batch_size.get().filter(|_| request.batch_size.is_none()).map(|size| &size.span),
            ));
        }
        if self.explicit_start.is_some() && self.explicit_end.is_some() && self.explicit_start >= self.explicit_end {
            problems.push(
                Error::config("invalid_cursor", "--end-cursor is not above --start-cursor")
                    .help("the start is included, and the end is not"),
            );
        }
        problems
    }

    /// Where a load starts when the command line does not say. `cursor_start` limits the lookback, and never skips rows.
    pub fn start_after(&self, position: Option<&Cursor>) -> Option<Cursor> {
        let Some(position) = position else { return self.first.clone() };
        let back = self.lookback.map_or(Some(position.clone()), |lookback| position.moved(lookback, -1));
        let floor = self.first.as_ref().map(|first| if first < position { first } else { position }).cloned();
        if floor > back { floor } else { back }
    }

    pub fn start(&self, position: Option<&Cursor>) -> Option<Cursor> {
        self.explicit_start.clone().or_else(|| self.start_after(position))
    }

    pub fn is_backfill(&self) -> bool {
        self.explicit_start.is_some() || self.explicit_end.is_some()
    }

    pub fn step(&self) -> Option<Distance> {
        if let Some(BatchSize::Step(step)) = self.batch_size { Some(step) } else { None }
    }
}

pub fn kind_of(column: &str, kind: &Type, span: &Span) -> Result<CursorKind> {
    kind.cursor_kind().ok_or_else(|| {
        Error::config("invalid_cursor", format!("`{column}` is {kind}, which cannot be a cursor"))
            .at(span)
            .help("choose a column of whole numbers, decimals, dates, timestamps or text")
    })
}
