//! Masks against the columns that they name, and against the masks that stored rows went through.

use sqlload_api::settings::Spanned;
use sqlload_api::{Error, Mask, MaskPrints, Progress, Result, SourceColumn, Type, UNKNOWN_MASK, toml_key};

use super::Shape;
use crate::graph::{Current, Table};

/// `None` when the column has no mask.
pub(super) fn of_column(table: &Table, column: &SourceColumn, pin: Option<&Spanned<Type>>) -> Result<Option<Mask>> {
    let Some(rule) = table.mask_rule(&column.name) else { return Ok(None) };
    let has_plain_form = |kind: &Type| {
        matches!(kind, Type::Text | Type::Varchar(_) | Type::Uuid | Type::Date) || matches!(kind.digits(), Some((_, 0)))
    };
    if let Some(kind) = column.kind.as_ref().filter(|kind| !column.inferred && !has_plain_form(kind)) {
        let message = format!("`{}` is {kind}, and a mask takes text, integers, uuids and dates", column.name);
        return Err(Error::config("invalid_mask", message).at(&rule.pattern.span).help(format!(
            "leave it out with `exclude_columns`, or take a default mask off it with mask = {{ {} = false }}",
            toml_key(&column.name)
        )));
    }
    if let Some(pin) = pin.filter(|pin| pin.value != Type::Text) {
        let message = format!("`{}` is masked, so it is stored as text and not as {}", column.name, pin.value);
        return Err(Error::config("invalid_mask", message).at(&pin.span).help("pin it as \"text\", or not at all"));
    }
    Ok(rule.value)
}

/// A misspelled mask would let a column through.
pub(super) fn idle(table: &Table, shape: &Shape) -> Vec<Error> {
    let names = || shape.source_names.iter();
    let own = table.mask_rules().filter(|rule| rule.is_own && shape.has_source_columns).map(|rule| &rule.pattern);
    own.filter(|pattern| !names().any(|name| table.names_column(pattern, name)))
        .map(|pattern| {
            let message = format!("the mask `{}` matches no column of {}", pattern.text, table.origin);
            let problem = Error::config("unknown_column", message).at(&pattern.span).suggest(&pattern.text, names());
            let rare = if table.is_files() { " (if only some files or rows have it, pin it as \"text\")" } else { "" };
            Error { help: problem.help.map(|help| help + rare), ..problem }
        })
        .collect()
}

#[derive(Debug, Default)]
pub struct Masking {
    /// What the run log is to say once rows are written.
    pub prints: MaskPrints,
    /// The live columns whose values were masked otherwise, or not at all.
    pub changed: Vec<String>,
}

impl Masking {
    pub(super) fn of(table: &Table, shape: &Shape, current: Option<&Current>, progress: &Progress) -> Result<Self> {
        let mut masking = Self::default();
        for field in &shape.fields {
            let print = field.mask.map(|mask| table.masker(mask)).transpose()?.map(|masker| masker.print());
            let held = current.filter(|current| current.renamed.column(&field.name, table.capabilities()).is_some());
            if let Some(name) = held.map(|current| current.old_name(&field.name)) {
                let logged = progress.masks.get(name);
                let is_unknown = logged.is_some_and(|logged| logged == UNKNOWN_MASK);
                if logged != print.as_ref() && !is_unknown && !progress.provisional.iter().any(|other| other == name) {
                    masking.changed.push(field.name.clone());
                }
            }
            masking.prints.extend(print.map(|print| (field.name.clone(), print)));
        }
        // A column that no longer loads keeps its values, and may come back.
        for name in shape.drift.iter().filter(|_| !table.reload) {
            let logged = progress.masks.get(current.map_or(&**name, |current| current.old_name(name)));
            masking.prints.extend(logged.map(|print| (name.clone(), print.clone())));
        }
        match masking.changed.first().filter(|_| progress.has_rows && !table.reload) {
            Some(name) => Err(Error::config(
                "needs_reload",
                format!(
                    "the mask of `{name}`, or its key, is not the one that the rows of {} were loaded with",
                    table.name
                ),
            )
            .help("load it once with --reload, or put the mask back as it was")),
            None => Ok(masking),
        }
    }
}
