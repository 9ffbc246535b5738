//! A table's settings, which a source, a glob and the table's own entry lay over each other.

use serde::{Deserialize, Serialize};
use sqlload_api::settings::{Choice, Context, FromSetting, Node, OrFalse, Section, Spanned, Value};
use sqlload_api::{Distance, Error, OnFileChange, Result, SourceCapabilities, Type};

use super::Pattern;

const UNBUILT: [&str; 17] = [
    "mask",
    "on_schema_change",
    "contract",
    "allow_rebuild",
    "renamed_from",
    "renamed_columns",
    "page_size",
    "flatten",
    "unnest",
    "max_depth",
    "auto_widen",
    "state",
    "row_id",
    "deletes",
    "checks",
    "max_bad_rows",
    "mask_key",
];
const DATABASE_ONLY: [&str; 5] = ["where", "cursor_start", "lookback", "batch_size", "null_cursor"];
const PLACEHOLDERS: [&str; 3] = ["{source}", "{schema}", "{table}"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    Replace,
    Append,
    Merge,
    DeleteInsert,
}

impl Choice for Strategy {
    const CHOICES: &'static [(&'static str, Self)] = &[
        ("replace", Self::Replace),
        ("append", Self::Append),
        ("merge", Self::Merge),
        ("delete_insert", Self::DeleteInsert),
    ];
}

impl Strategy {
    pub fn name(self) -> &'static str {
        Self::CHOICES[self as usize].0
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NullCursor {
    #[default]
    Fail,
    Include,
    Ignore,
}

impl Choice for NullCursor {
    const CHOICES: &'static [(&'static str, Self)] =
        &[("fail", Self::Fail), ("include", Self::Include), ("ignore", Self::Ignore)];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BatchSize {
    /// One commit, however large.
    None,
    Step(Distance),
}

impl BatchSize {
    pub fn parse(text: &str) -> Result<Self> {
        if text == "none" {
            return Ok(Self::None);
        }
        match Distance::parse(text)? {
            Distance::Count(0) | Distance::Micros(0) => {
                Err(Error::config("invalid_value", "a window cannot be empty")
                    .help("give a size above zero, or \"none\""))
            }
            step => Ok(Self::Step(step)),
        }
    }
}

impl FromSetting for BatchSize {
    fn from_setting(node: &Node, context: &Context) -> Result<Self> {
        Self::parse(&node.scalar(context, "a length of time such as \"1d\", a whole number, or \"none\"")?)
    }
}

/// A cursor value, which has no type until its column is known.
#[derive(Debug, Clone)]
pub struct Untyped(pub String);

impl FromSetting for Untyped {
    fn from_setting(node: &Node, context: &Context) -> Result<Self> {
        node.scalar(context, "a number, a date or a time").map(Self)
    }
}

#[derive(Debug, Clone)]
pub struct Pins(pub Vec<(Spanned<String>, Spanned<Type>)>);

impl FromSetting for Pins {
    fn from_setting(node: &Node, context: &Context) -> Result<Self> {
        let Value::Table(entries) = &node.value else {
            return Err(node.expected("names with types: { total = \"decimal(14,2)\" }"));
        };
        let pin = |(name, kind): &(Spanned<String>, Node)| {
            Spanned::from_setting(kind, context)
                .map_err(|problem| context.report(problem))
                .ok()
                .map(|kind| (name.clone(), kind))
        };
        Ok(Self(entries.iter().filter_map(pin).collect()))
    }
}

#[derive(Debug, Clone)]
pub struct Setting<T> {
    value: Option<Spanned<T>>,
    /// Given at this level, if only as `false`.
    is_given: bool,
    is_invalid: bool,
    /// Given for this one table, not for many.
    is_own: bool,
}

impl<T: FromSetting + Clone> Setting<T> {
    fn read(section: &mut Section, key: &'static str, is_own: bool) -> Self {
        let (value, is_given) = (section.value::<OrFalse<Spanned<T>>>(key), section.has(key));
        Self { is_invalid: is_given && value.is_none(), value: value.and_then(|value| value.0), is_given, is_own }
    }

    fn over(&self, base: &Self) -> Self {
        if self.is_given { self.clone() } else { base.clone() }
    }

    pub fn get(&self) -> Option<&Spanned<T>> {
        self.value.as_ref()
    }

    pub fn value(&self) -> Option<&T> {
        self.get().map(|setting| &setting.value)
    }

    pub(super) fn clear(&mut self) {
        self.value = None;
    }

    pub fn own(&self) -> Option<&Spanned<T>> {
        self.get().filter(|_| self.is_own)
    }
}

impl Setting<String> {
    /// A value that was given but is invalid counts, since it has its own problem.
    pub(super) fn is_described(&self) -> bool {
        self.value().map_or(self.is_invalid, |text| !text.trim().is_empty())
    }
}

/// Declares each setting once: its field, its type and its key.
macro_rules! table_settings {
    ($($field:ident: $kind:ty = $key:literal,)*) => {
        #[derive(Debug, Clone)]
        pub struct TableSettings {
            $(pub $field: Setting<$kind>,)*
            /// Unlike the others, these add up. Each says whether it was given for this one table.
            pub exclude_columns: Vec<(Spanned<Pattern>, bool)>,
            clears_exclusions: bool,
        }

        impl TableSettings {
            fn read_keys(section: &mut Section, is_own: bool) -> Self {
                let excluded = section.value::<OrFalse<Vec<_>>>("exclude_columns").map(|patterns| patterns.0);
                Self {
                    $($field: Setting::read(section, $key, is_own),)*
                    clears_exclusions: matches!(excluded, Some(None)),
                    exclude_columns: excluded.into_iter().flatten().flatten().map(|pattern| (pattern, is_own)).collect(),
                }
            }

            pub fn over(&self, base: &Self) -> Self {
                Self {
                    $($field: self.$field.over(&base.$field),)*
                    exclude_columns: base.exclude_columns.iter().filter(|_| !self.clears_exclusions).chain(&self.exclude_columns).cloned().collect(),
                    clears_exclusions: false,
                }
            }
        }
    };
}

table_settings! {
    description: String = "description",
    table_name: String = "table_name",
    tags: Vec<String> = "tags",
    write_strategy: Strategy = "write_strategy",
    unique_key: Vec<Spanned<String>> = "unique_key",
    replace_key: Vec<Spanned<String>> = "replace_key",
    cursor_column: String = "cursor_column",
    cursor_start: Untyped = "cursor_start",
    lookback: Distance = "lookback",
    batch_size: BatchSize = "batch_size",
    null_cursor: NullCursor = "null_cursor",
    columns: Pins = "columns",
    filter: String = "where",
    allow_empty: bool = "allow_empty",
    on_file_change: OnFileChange = "on_file_change",
}

impl TableSettings {
    pub(super) fn read(section: &mut Section, source: SourceCapabilities, is_own: bool) -> Self {
        section.refuse_unbuilt(&UNBUILT);
        if source.is_database {
            section.refuse(&["on_file_change"], "applies only to files");
        } else {
            section.refuse(&DATABASE_ONLY, "applies only to databases: a file is always read whole");
        }
        let settings = Self::read_keys(section, is_own);
        for key in [&settings.unique_key, &settings.replace_key]
            .into_iter()
            .filter_map(Setting::get)
            .filter(|key| key.is_empty())
        {
            section.report(
                Error::config("invalid_value", "a key needs a column").at(&key.span).help("name one, or write false"),
            );
        }
        if let Some(template) = settings.table_name.get()
            && PLACEHOLDERS
                .iter()
                .fold(template.value.clone(), |rest, known| rest.replace(known, ""))
                .contains(['{', '}'])
        {
            let problem =
                Error::config("invalid_value", "`table_name` has a placeholder that is not known").at(&template.span);
            section.report(problem.suggest("", PLACEHOLDERS));
        }
        settings
    }

    /// Settings that cannot hold together. A default that has no use on some table is no conflict.
    pub fn conflicts(&self) -> Vec<Error> {
        let mut conflicts = Vec::new();
        let mut conflict = |span: Option<&sqlload_api::Span>, message: &str, help: &str| {
            conflicts.extend(span.map(|span| Error::config("conflicting_settings", message).at(span).help(help)));
        };
        let strategy = self.write_strategy.value().copied();
        let replace_key = self.replace_key.get().map(|key| &key.span);
        if self.cursor_column.get().is_some() {
            let why = "`replace_key` cannot go with `cursor_column`: rows below the cursor would be deleted and not read again";
            conflict(replace_key, why, "keep one, or merge with a `unique_key`");
        } else {
            for (key, span) in [
                ("cursor_start", self.cursor_start.own().map(|setting| &setting.span)),
                ("lookback", self.lookback.own().map(|setting| &setting.span)),
                ("batch_size", self.batch_size.own().map(|setting| &setting.span)),
                ("null_cursor", self.null_cursor.own().map(|setting| &setting.span)),
            ] {
                conflict(span, &format!("`{key}` needs a `cursor_column`"), "add one, or remove this");
            }
        }
        match strategy {
            Some(Strategy::DeleteInsert) => {}
            Some(other) => conflict(
                replace_key,
                &format!("`{}` has no use for `replace_key`", other.name()),
                "use write_strategy = \"delete_insert\"",
            ),
            None if self.unique_key.get().is_some() => {
                conflict(replace_key, "`replace_key` and `unique_key` ask for different strategies", "keep one");
            }
            None => {}
        }
        if let Some(other @ (Strategy::Replace | Strategy::DeleteInsert)) = strategy {
            let unique_key = self.unique_key.own().map(|key| &key.span);
            conflict(
                unique_key,
                &format!("`{}` has no use for `unique_key`", other.name()),
                "remove it, or use write_strategy = \"merge\"",
            );
        }
        if strategy != Some(Strategy::Append) {
            let on_change = self.on_file_change.own().map(|setting| &setting.span);
            conflict(
                on_change,
                "`on_file_change` applies only to `append`",
                "remove it: the other strategies read a changed file again",
            );
        }
        conflicts
    }
}
