//! A source's columns against the live table's: the name and type under which each one loads.

use std::collections::{BTreeMap, HashMap};

use sqlload_api::settings::Spanned;
use sqlload_api::{
    Column, Error, Field, Fit, LINEAGE_COLUMNS, LiveTable, Result, STAMP_COLUMNS, SourceColumn, SourceColumns, Type,
    toml_key,
};

use crate::graph::Table;

#[derive(Debug, Clone, Default)]
pub struct Shape {
    /// What the source must send.
    pub fields: Vec<Field>,
    /// The columns that we add, lineage first.
    pub added: Vec<Field>,
    /// Every column that the source has, by its own name, whether or not it loads.
    pub source_names: Vec<String>,
    pub excluded: Vec<String>,
    /// False while there is no file to tell of any.
    pub has_source_columns: bool,
    /// Live columns that nothing loads.
    pub drift: Vec<String>,
    pub warnings: Vec<String>,
}

type Pin = (Spanned<String>, Spanned<Type>);

struct Shaper<'a> {
    table: &'a Table,
    live: Option<&'a LiveTable>,
    provisional: &'a [String],
    natives: &'a BTreeMap<String, Result<Type>>,
}

impl Shape {
    /// Goes on past a problem, so that all are found. The shape means nothing unless there is none.
    pub(super) fn of(
        table: &Table,
        found: &SourceColumns,
        live: Option<&LiveTable>,
        provisional: &[String],
        natives: &BTreeMap<String, Result<Type>>,
    ) -> (Self, Vec<Error>) {
        let shaper = Shaper { table, live, provisional, natives };
        let lineage = LINEAGE_COLUMNS.iter().filter(|_| table.is_files());
        let added = lineage.chain(&STAMP_COLUMNS).map(|(name, kind)| Field::added(name, kind.clone())).collect();
        let mut shape = Self { added, ..Self::default() };
        let mut problems = Vec::new();

        let columns = shaper.with_absent_columns(found, &mut shape.warnings, &mut problems);
        let pins = shaper.pins_by_column(&columns);
        let mut taken: HashMap<String, &str> = HashMap::new();
        for column in columns.iter().filter(|column| !shaper.is_excluded(&column.name)) {
            let Ok(name) = table.destination_name(&column.name).map_err(|problem| problems.push(problem)) else {
                continue;
            };
            if shape.added.iter().any(|ours| table.capabilities().same_name(&ours.name, &name)) {
                continue;
            }
            if let Some(other) = taken.insert(table.capabilities().name_key(&name), &column.name) {
                problems.push(clash(table, other, &column.name, &name));
                continue;
            }
            match shaper.field(column, name, pins.get(&*column.name).copied()) {
                Ok(Some(field)) => {
                    let note = column.note.as_ref().filter(|_| {
                        field.fit != Fit::Pinned && !field.opaque && column.kind.as_ref() == Some(&field.stored)
                    });
                    shape.warnings.extend(note.map(|note| format!("column `{}` {note}", column.name)));
                    shape.fields.push(field);
                }
                Ok(None) => {}
                Err(problem) => problems.push(problem),
            }
        }
        shape.source_names = columns.iter().map(|column| column.name.clone()).collect();
        shape.excluded = shape.source_names.iter().filter(|name| shaper.is_excluded(name)).cloned().collect();
        shape.has_source_columns = !found.columns.is_empty();
        problems.extend(shaper.check_whole(&shape));
        if shape.has_source_columns {
            shape.warnings.extend(shaper.idle_exclusions(&columns));
            let is_loaded =
                |column: &&Column| shape.all().any(|field| table.capabilities().same_name(&field.name, &column.name));
            shape.drift = live
                .iter()
                .flat_map(|live| &live.columns)
                .filter(|column| !is_loaded(column))
                .map(|column| column.name.clone())
                .collect();
        }
        (shape, problems)
    }

    /// Every column that the table must have.
    pub fn all(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().chain(&self.added)
    }

    /// The columns that come with the rows. The destination adds the stamp.
    pub fn written(&self) -> Vec<Field> {
        self.all().take(self.fields.len() + self.added.len() - STAMP_COLUMNS.len()).cloned().collect()
    }

    /// The columns whose types no row has settled.
    pub fn guessed(&self) -> Vec<String> {
        self.fields.iter().filter(|field| field.fit == Fit::Guessed).map(|field| field.name.clone()).collect()
    }
}

impl<'a> Shaper<'a> {
    fn pins(&self) -> &'a [Pin] {
        self.table.settings.columns.value().map_or(&[], |pins| &pins.0)
    }

    fn pins_by_column<'c>(&self, columns: &'c [SourceColumn]) -> HashMap<&'c str, &'a Spanned<Type>> {
        let place = |(name, kind): &'a Pin| {
            Some((self.table.find_column(name, columns, |column| &column.name)?.name.as_str(), kind))
        };
        self.pins().iter().filter_map(place).collect()
    }

    /// Files may lack a column that a pin or the live table has. A database may not.
    fn with_absent_columns(
        &self,
        found: &SourceColumns,
        warnings: &mut Vec<String>,
        problems: &mut Vec<Error>,
    ) -> Vec<SourceColumn> {
        let mut columns = found.columns.clone();
        let absent = |name: &str| SourceColumn { name: name.to_owned(), inferred: true, ..SourceColumn::default() };
        let own_pins = self.pins().iter().filter(|_| self.table.settings.columns.own().is_some());
        for (name, _) in
            own_pins.filter(|(name, _)| self.table.find_column(name, &found.columns, |column| &column.name).is_none())
        {
            let problem = Error::config(
                "unknown_column",
                format!("pinned column `{}` is not in {}", name.value, self.table.origin),
            );
            if !self.table.is_files() {
                problems.push(problem.at(&name.span).suggest(name, found.columns.iter().map(|column| &column.name)));
                continue;
            }
            if !found.columns.is_empty() {
                warnings.push(format!(
                    "pinned column `{}` is in none of the rows sampled, so it may stay NULL",
                    name.value
                ));
            }
            columns.push(absent(name));
        }
        if let Some(live) = self.live.filter(|_| found.sparse) {
            let key = |name: &str| {
                self.table.destination_name(name).map(|name| self.table.capabilities().name_key(&name)).ok()
            };
            let known: std::collections::HashSet<_> = columns.iter().map(|column| key(&column.name)).collect();
            let is_ours = |name: &&String| self.table.destination_name(name).is_ok_and(|mapped| mapped == **name);
            let names = live.columns.iter().map(|column| &column.name).filter(is_ours);
            columns.extend(names.filter(|name| !known.contains(&key(name))).map(|name| absent(name)));
        }
        columns
    }

    fn spellings(&self, source_name: &str) -> [String; 2] {
        [source_name.to_owned(), self.table.destination_name(source_name).unwrap_or_default()]
    }

    fn is_excluded(&self, source_name: &str) -> bool {
        let patterns = &self.table.settings.exclude_columns;
        patterns.iter().any(|(pattern, _)| self.spellings(source_name).iter().any(|name| pattern.matches(name)))
    }

    /// A misspelled exclusion lets a column through, so it deserves a word.
    fn idle_exclusions(&self, columns: &[SourceColumn]) -> Vec<String> {
        let own = self.table.settings.exclude_columns.iter().filter(|(_, is_own)| *is_own).map(|(pattern, _)| pattern);
        own.filter(|pattern| {
            !columns.iter().flat_map(|column| self.spellings(&column.name)).any(|name| pattern.matches(&name))
        })
        .map(|pattern| format!("`{}` in `exclude_columns` matches no column", pattern.text))
        .collect()
    }

    /// `None` for a column that has no value and no type yet.
    fn field(&self, column: &SourceColumn, name: String, pin: Option<&Spanned<Type>>) -> Result<Option<Field>> {
        let (table, dialect) = (self.table, self.table.target.dialect);
        let is_family = table.source.capabilities.family.is_some()
            && table.source.capabilities.family == table.capabilities().family;
        let kept = column.native.clone().filter(|_| is_family).map(Type::Native).or(column.kind.clone());
        let live = self.live.and_then(|live| live.column(&name, table.capabilities()));
        let settled = live.filter(|live| !self.provisional.contains(&live.name) || !(column.inferred || pin.is_some()));
        let guess = if column.inferred { Fit::Guessed } else { Fit::Exact };

        let (stored, fit) = match (pin.map(|pin| self.resolve(pin)).transpose()?, settled, &kept) {
            (Some(pinned), Some(live), _) if dialect.stored_as(&pinned) != live.kind => {
                return Err(Error {
                    span: pin.map(|pin| pin.span.clone()),
                    ..type_change(table, live, &pinned, "is pinned as")
                });
            }
            (Some(pinned), ..) => (pinned, Fit::Pinned),
            (None, Some(live), Some(kept))
                if !column.inferred
                    && !kept.fits_in(&live.kind)
                    && !column.kind.iter().any(|kind| kind.fits_in(&live.kind)) =>
            {
                return Err(type_change(table, live, &dialect.stored_as(kept), "the source now has"));
            }
            (None, Some(live), _) => (live.kind.clone(), Fit::Exact),
            (None, None, Some(kept)) => (kept.clone(), guess),
            (None, None, None) if let Some(live) = live => (live.kind.clone(), Fit::Guessed),
            (None, None, None) if self.is_key_or_cursor(column) => (Type::Text, Fit::Guessed),
            (None, None, None) => return Ok(None),
        };
        let opaque = is_family && kept.is_some_and(|kept| kept.fits_in(&stored));
        Ok(Some(Field {
            source: column.name.clone(),
            name: live.map_or(name, |live| live.name.clone()),
            stored,
            fit,
            opaque,
        }))
    }

    fn resolve(&self, pin: &Spanned<Type>) -> Result<Type> {
        match &pin.value {
            Type::Native(name) if let Some(resolved) = self.natives.get(name) => {
                resolved.clone().map_err(|problem| problem.at(&pin.span))
            }
            kind => Ok(kind.clone()),
        }
    }

    fn is_key_or_cursor(&self, column: &SourceColumn) -> bool {
        let settings = &self.table.settings;
        let keys = [&settings.unique_key, &settings.replace_key].into_iter().filter_map(|key| key.value()).flatten();
        keys.chain(settings.cursor_column.get())
            .any(|name| self.table.find_column(name, std::slice::from_ref(column), |column| &column.name).is_some())
    }

    fn check_whole(&self, shape: &Shape) -> Vec<Error> {
        let (table, limit) = (self.table, self.table.capabilities().max_columns);
        let mut problems = Vec::new();
        if shape.all().count() > limit {
            let problem = format!(
                "{} would have {} columns, and the destination allows {limit}",
                table.name,
                shape.all().count()
            );
            problems.push(Error::config("too_many_columns", problem).help("leave some out with `exclude_columns`"));
        }
        if !table.is_files() && shape.excluded.len() == shape.source_names.len() {
            problems.push(
                Error::config("no_columns", format!("{} has no columns to load", table.origin))
                    .help("leave the table out with `exclude`"),
            );
        }
        for ours in &shape.added {
            if let Some(live) = self
                .live
                .and_then(|live| live.column(&ours.name, table.capabilities()))
                .filter(|live| live.kind != ours.stored)
            {
                let problem = format!(
                    "column `{}` of {} is {}, but sqlload writes {}",
                    live.name, table.name, live.kind, ours.stored
                );
                problems.push(Error::config("type_change", problem).help("change its type back, or drop the column"));
            }
        }
        problems
    }
}

fn clash(table: &Table, first: &str, second: &str, name: &str) -> Error {
    let help = match first == second {
        true => "rename one at the source",
        false => "leave one out with `exclude_columns`, or keep both with naming = \"source\" on the target",
    };
    Error::config("name_clash", format!("columns `{first}` and `{second}` of {} would both be `{name}`", table.origin))
        .help(help)
}

fn type_change(table: &Table, live: &Column, wanted: &Type, because: &str) -> Error {
    let message = format!(
        "column `{}` of {} is {}, but {because} {wanted}; changing a type is not supported yet",
        live.name, table.name, live.kind
    );
    Error::config("type_change", message).help(format!(
        "alter the column or drop the table yourself, or keep loading the values that fit with columns = {{ {} = {} }}",
        toml_key(&live.name),
        serde_json::Value::from(live.kind.to_string()),
    ))
}
