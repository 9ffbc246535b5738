//! `[sources]`, and the entries of their tables.

use std::sync::Arc;

use sqlload_api::settings::{Section, Spanned};
use sqlload_api::{
    Error, Query, Registry, Result, Secret, Source, SourceCapabilities, SourceKind, Span, TableName, toml_key,
};

use super::connections::Targets;
use super::{ConnectionConfig, Named, NewTables, Pattern, TableSettings, Target, read_kind, with_secrets};

const UNBUILT_KINDS: [&str; 5] = ["postgres_cdc", "mysql", "sqlite", "duckdb", "http"];

pub struct SourceConfig {
    pub name: String,
    pub capabilities: SourceCapabilities,
    /// An error here is a secret that its connection lacks.
    pub handle: Result<Arc<dyn Source>>,
    pub target: Arc<Target>,
    /// It reads the database that its target writes.
    pub is_own_target: bool,
    pub schema: String,
    pub tables: Tables,
    /// An error here matters only to a table with an `hmac` mask.
    pub mask_key: Result<Secret>,
}

/// Which of a source's tables load, and with what settings.
pub struct Tables {
    /// The tables that the config names one by one.
    pub declared: Vec<Spanned<TableName>>,
    pub patterns: Vec<Spanned<Pattern>>,
    pub new_tables: Option<Spanned<NewTables>>,
    include: Vec<Spanned<Pattern>>,
    exclude: Vec<Spanned<Pattern>>,
    defaults: TableSettings,
    entries: Vec<Entry>,
}

struct Entry {
    key: Spanned<Pattern>,
    sql: Option<String>,
    settings: TableSettings,
}

impl Tables {
    /// `is_inner` marks a table that only its exact name asks for.
    pub fn wants(&self, table: &TableName, is_inner: bool) -> bool {
        let name = table.to_string();
        let is_matched = !is_inner && self.patterns.iter().any(|pattern| pattern.matches(&name));
        self.is_declared(table) || (is_matched && !self.exclude.iter().any(|pattern| pattern.matches(&name)))
    }

    pub fn is_declared(&self, table: &TableName) -> bool {
        self.declared.iter().any(|declared| declared.value == *table)
    }

    /// Whether a pattern finds it, and `include` does not name it.
    pub fn is_found_by_pattern(&self, table: &TableName) -> bool {
        let name = table.to_string();
        self.patterns.iter().any(|pattern| pattern.matches(&name))
            && self.include.iter().all(|pattern| pattern.text != name)
            && self.queries().iter().all(|query| query.name != *table)
    }

    /// The source's defaults, then the globs in order, then the table's own entry.
    pub fn settings(&self, table: &TableName) -> TableSettings {
        let name = table.to_string();
        let (own, globs): (Vec<_>, Vec<_>) =
            self.entries.iter().filter(|entry| entry.key.matches(&name)).partition(|entry| entry.key.is_exact());
        globs.into_iter().chain(own).fold(self.defaults.clone(), |base, entry| entry.settings.over(&base))
    }

    pub fn queries(&self) -> Vec<Query> {
        let query = |entry: &Entry| Some(Query { name: TableName::new("", &entry.key.text), sql: entry.sql.clone()? });
        self.entries.iter().filter_map(query).filter(|query| self.is_declared(&query.name)).collect()
    }

    /// Each level at which settings are given.
    pub fn all_settings(&self) -> impl Iterator<Item = &TableSettings> {
        self.entries.iter().map(|entry| &entry.settings).chain([&self.defaults])
    }
}

pub(super) fn read_sources(
    root: &mut Section,
    registry: &Registry,
    connections: &Named<ConnectionConfig>,
    targets: &Targets,
) -> Vec<Arc<SourceConfig>> {
    let sections = root.sections("sources").into_iter();
    sections
        .filter_map(|(name, section)| read_source(name.value, section, registry, connections, targets))
        .map(Arc::new)
        .collect()
}

fn read_source(
    name: String,
    mut section: Section,
    registry: &Registry,
    connections: &Named<ConnectionConfig>,
    targets: &Targets,
) -> Option<SourceConfig> {
    let kind = read_kind(&mut section, &registry.sources, |kind| kind.name, &UNBUILT_KINDS)?;
    let connection =
        read_connection(&mut section, &kind, connections).map(|connection| connection.handle.clone()).transpose();
    let handle = (kind.configure)(&mut section, connection.clone().unwrap_or_default());
    let target = read_destination(&mut section, targets);
    let schema = section.value::<String>("schema");
    let tables = if kind.capabilities.is_database {
        read_tables(&mut section, kind.capabilities)
    } else {
        one_table(&name, &mut section, kind.capabilities)
    };
    let mask_key = read_mask_key(&mut section);
    section.refuse_unbuilt(&["publication", "slot"]);
    for table in &tables.declared {
        let settings = tables.settings(table);
        settings.conflicts().into_iter().for_each(|conflict| section.report(conflict));
        if !settings.description.is_described() {
            section.report(undescribed(&section, table, kind.capabilities));
        }
    }
    section.finish();

    let address = connection.iter().flatten().next().map(|connection| connection.address());
    let handle = match connection {
        Ok(_) => Ok(handle?),
        Err(missing_secret) => Err(missing_secret),
    };
    let target = target?;
    Some(SourceConfig {
        name,
        capabilities: kind.capabilities,
        handle,
        is_own_target: address == Some(target.database()),
        schema: schema.unwrap_or(target.schema.clone()),
        target,
        tables,
        mask_key,
    })
}

fn read_mask_key(section: &mut Section) -> Result<Secret> {
    let key = with_secrets(section, "`mask_key`", |section| section.value::<Secret>("mask_key"))?;
    key.filter(|key| !key.expose().is_empty()).ok_or_else(|| {
        Error::config("missing_key", "an `hmac` mask needs a `mask_key` that is not empty")
            .help(format!("under [{}], add mask_key = \"${{ENV:MASK_KEY}}\"", section.path))
    })
}

fn read_connection<'a>(
    section: &mut Section,
    kind: &SourceKind,
    connections: &'a Named<ConnectionConfig>,
) -> Option<&'a ConnectionConfig> {
    let wanted: Spanned<String> = if kind.needs_connection {
        section.require("connection", "\"the name of a connection\"")
    } else {
        section.get("connection")
    }?;
    let connection =
        connections.find("connection", &wanted).map_err(|problem| section.report(problem.at(&wanted.span))).ok()??;
    if kind.connection_kinds.contains(&connection.kind.name) {
        return Some(connection);
    }
    let problem = format!(
        "a `{}` source cannot read from `{}`, which is a `{}` connection",
        kind.name, connection.name, connection.kind.name
    );
    section.report(
        Error::config("invalid_value", problem)
            .at(&wanted.span)
            .help(format!("name a `{}` connection", kind.connection_kinds.join("` or `"))),
    );
    None
}

fn read_destination(section: &mut Section, targets: &Targets) -> Option<Arc<Target>> {
    match (section.get::<String>("destination"), &targets.default) {
        (Some(name), _) => {
            targets.all.find("target", &name).map_err(|problem| section.report(problem.at(&name.span))).ok()?.cloned()
        }
        (None, Some(name)) => targets.all.find("target", name).ok()?.cloned(),
        (None, None) => {
            let help = match targets.all.0.as_slice() {
                [] => "add [targets.warehouse], with the `connection` to load into",
                _ => "set `destination` here, or `default_target` at the top of the file",
            };
            section.report(
                Error::config("missing_key", format!("[{}] has no target", section.path)).at(&section.span).help(help),
            );
            None
        }
    }
}

fn one_table(name: &str, section: &mut Section, capabilities: SourceCapabilities) -> Tables {
    section.refuse(
        &["include", "exclude", "new_tables"],
        "does not apply to files, which are one table; `pattern` chooses them",
    );
    let read_entry = |(key, mut entry): (Spanned<String>, Section)| {
        if key.value != name {
            let problem = Error::config("unknown_name", "a files source is one table, named after the source");
            entry.report(problem.at(&key.span).suggest("", [name]));
        }
        let settings = TableSettings::read(&mut entry, capabilities, true);
        entry.finish();
        Entry { key: Spanned { value: Pattern::exact(name), span: key.span }, sql: None, settings }
    };
    Tables {
        declared: vec![Spanned { value: TableName::new("", name), span: section.span.clone() }],
        patterns: Vec::new(),
        new_tables: None,
        include: Vec::new(),
        exclude: Vec::new(),
        defaults: TableSettings::read(section, capabilities, true),
        entries: section.sections("tables").into_iter().map(read_entry).collect(),
    }
}

fn read_tables(section: &mut Section, capabilities: SourceCapabilities) -> Tables {
    let mut defaults = TableSettings::read(section, capabilities, false);
    // The source's description is its own, not its tables'.
    defaults.description.clear();
    defaults.declaration.remove(&format!("{}.description", section.path));
    let [include, exclude] = ["include", "exclude"].map(|key| {
        let names = section.value::<Vec<Spanned<String>>>(key).unwrap_or_default();
        names
            .iter()
            .filter_map(|name| table_pattern(section, name, Some(capabilities.default_schema)))
            .collect::<Vec<_>>()
    });
    let entries: Vec<Entry> = section
        .sections("tables")
        .into_iter()
        .filter_map(|(key, entry)| read_entry(&key, entry, capabilities))
        .collect();
    if !section.has("include") && !section.has("tables") {
        let problem = Error::config("missing_key", format!("[{}] names no tables", section.path)).at(&section.span);
        section.report(problem.help(format!("add include = [\"{}.*\"]", capabilities.default_schema)));
    }

    // An entry's glob only gives settings, unless there is no `include` to choose tables.
    let keys = entries.iter().filter(|entry| entry.key.is_exact() || !section.has("include"));
    let named =
        keys.map(|entry| (&entry.key, entry.sql.is_some())).chain(include.iter().map(|pattern| (pattern, false)));
    let (mut declared, mut patterns) = (Vec::<Spanned<TableName>>::new(), Vec::new());
    for (pattern, is_query) in named {
        let (schema, name) = pattern.text.split_once('.').filter(|_| !is_query).unwrap_or(("", &pattern.text));
        let table = TableName::new(schema, name);
        if !pattern.is_exact() {
            patterns.push(pattern.clone());
        } else if !exclude.iter().any(|excluded| excluded.matches(&pattern.text))
            && declared.iter().all(|known| known.value != table)
        {
            declared.push(Spanned { value: table, span: pattern.span.clone() });
        }
    }
    Tables { declared, patterns, new_tables: section.get("new_tables"), include, exclude, defaults, entries }
}

fn read_entry(key: &Spanned<String>, mut section: Section, capabilities: SourceCapabilities) -> Option<Entry> {
    let sql = section.value::<String>("sql");
    let pattern = table_pattern(&section, key, sql.is_none().then_some(capabilities.default_schema));
    let is_own = pattern.as_ref().is_none_or(|pattern| pattern.is_exact());
    if sql.is_some() && !is_own {
        section.report(
            Error::config("invalid_value", "an entry with `sql` is one table")
                .at(&key.span)
                .help("name it without a glob"),
        );
    }
    let settings = TableSettings::read(&mut section, capabilities, is_own);
    section.finish();
    Some(Entry { key: pattern?, sql, settings })
}

fn table_pattern(section: &Section, name: &Spanned<String>, default_schema: Option<&str>) -> Option<Spanned<Pattern>> {
    let text = default_schema
        .filter(|_| !name.contains('.'))
        .map_or(name.value.clone(), |schema| format!("{schema}.{}", name.value));
    let span: Span = name.span.clone();
    Pattern::new(&text).map_err(|problem| section.report(problem.at(&span))).ok().map(|value| Spanned { value, span })
}

fn undescribed(section: &Section, table: &Spanned<TableName>, capabilities: SourceCapabilities) -> Error {
    let name = table.value.to_string();
    let place = if capabilities.is_database {
        format!("{}.tables.{}", section.path, toml_key(&name))
    } else {
        section.path.clone()
    };
    Error::config("missing_description", format!("the table `{name}` needs a description, which becomes its comment"))
        .at(&table.span)
        .help(format!("under [{place}], add description = \"One row per …\""))
}
