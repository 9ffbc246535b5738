//! Reads the keys of one table of settings, and reports the ones that nobody asked for.

use super::{Context, Entry, FromSetting, Node, Spanned, Value};
use crate::{Error, Span};

pub struct Section<'a> {
    pub context: &'a Context<'a>,
    /// The dotted path, such as `sources.app`.
    pub path: String,
    /// Where to point when a key is missing.
    pub span: Span,
    entries: &'a [Entry],
    known: Vec<&'static str>,
    refused: Vec<&'static str>,
}

impl<'a> Section<'a> {
    pub fn new(context: &'a Context<'a>, path: String, span: Span, entries: &'a [Entry]) -> Self {
        Self { context, path, span, entries, known: Vec::new(), refused: Vec::new() }
    }

    /// `None` when the key is absent, or once its problem is reported.
    pub fn get<T: FromSetting>(&mut self, key: &'static str) -> Option<Spanned<T>> {
        self.known.push(key);
        let (_, node) = self.entry(key)?;
        match T::from_setting(node, self.context) {
            Ok(value) => Some(Spanned { value, span: node.span.clone() }),
            Err(mut problem) => {
                problem.message = format!("`{key}`: {}", problem.message);
                problem.span.get_or_insert(node.span.clone());
                self.report(problem);
                None
            }
        }
    }

    pub fn value<T: FromSetting>(&mut self, key: &'static str) -> Option<T> {
        self.get(key).map(|setting| setting.value)
    }

    /// `example` is a value to show when the key is missing.
    pub fn require<T: FromSetting>(&mut self, key: &'static str, example: &str) -> Option<Spanned<T>> {
        if !self.has(key) {
            let missing = Error::config("missing_key", format!("[{}] needs `{key}`", self.path));
            self.report(missing.at(&self.span).help(format!("add {key} = {example}")));
        }
        self.get(key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    /// A table of settings inside this one.
    pub fn section(&mut self, key: &'static str) -> Option<Section<'a>> {
        self.known.push(key);
        self.entry(key).and_then(|entry| self.child(entry))
    }

    /// The named sections under `key`, as in `[sources.app]`.
    pub fn sections(&mut self, key: &'static str) -> Vec<(Spanned<String>, Section<'a>)> {
        let Some(parent) = self.section(key) else { return Vec::new() };
        parent.entries.iter().filter_map(|entry| Some((entry.0.clone(), parent.child(entry)?))).collect()
    }

    /// Refuses keys that are real, but do not work here. `why` follows the key's name.
    pub fn refuse(&mut self, keys: &[&'static str], why: &str) {
        self.refused.extend(keys);
        for (key, _) in keys.iter().filter_map(|key| self.entry(key)) {
            let refused = Error::config("unsupported_key", format!("`{}` {why}", key.value));
            self.report(refused.at(&key.span).help("remove it"));
        }
    }

    pub fn refuse_unbuilt(&mut self, keys: &[&'static str]) {
        self.refuse(keys, "is not supported yet");
    }

    pub fn report(&self, problem: Error) {
        self.context.report(problem);
    }

    /// Reports the keys that were never read.
    pub fn finish(self) {
        let was_read = |key: &str| self.known.contains(&key) || self.refused.contains(&key);
        for (key, _) in self.entries.iter().filter(|(key, _)| !was_read(key)) {
            let place = if self.path.is_empty() { "at the top level".into() } else { format!("in [{}]", self.path) };
            let unknown = Error::config("unknown_key", format!("unknown key `{}` {place}", key.value));
            self.report(unknown.at(&key.span).suggest(key, &self.known));
        }
    }

    fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|(name, _)| name.value == key)
    }

    fn child(&self, (key, node): &'a (Spanned<String>, Node)) -> Option<Section<'a>> {
        let name = crate::toml_key(key);
        let path = if self.path.is_empty() { name } else { format!("{}.{name}", self.path) };
        let Value::Table(entries) = &node.value else {
            let problem = Error::config("invalid_value", format!("`{}` must be a table of settings", key.value));
            self.report(problem.at(&key.span).help(format!("write its settings under [{path}]")));
            return None;
        };
        Some(Section::new(self.context, path, key.span.clone(), entries))
    }
}
