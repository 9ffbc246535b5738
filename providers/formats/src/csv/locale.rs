//! Numbers and dates as a locale writes them.

use jiff::fmt::strtime;
use sqlload_api::number::Number;

use super::Options;

/// Rewrites `text` into `plain` if the options say that it is spelled some other way, and says whether it did.
pub fn respell(text: &str, options: &Options, plain: &mut String) -> bool {
    plain.clear();
    if let Some(iso) = options.date_formats.iter().find_map(|format| iso_date(format, text)) {
        plain.push_str(&iso);
        return true;
    }
    if !options.decimal_comma {
        return false;
    }
    // Where commas mark decimals, `1.234` may mean a thousand and more. It gets no plain spelling, and stays text.
    if text.contains('.') {
        return Number::parse(text).is_some();
    }
    plain.push_str(&text.replacen(',', ".", 1));
    Number::parse(plain).is_some()
}

fn iso_date(format: &str, text: &str) -> Option<String> {
    let parts = strtime::parse(format, text).ok()?;
    // `%Y` would also take the `25` of `01/03/25`, as a year of the first century.
    parts.year().filter(|year| *year >= 100)?;
    Some(match (parts.hour(), parts.offset()) {
        (None, _) => parts.to_date().ok()?.to_string(),
        (Some(_), None) => parts.to_datetime().ok()?.to_string(),
        (Some(_), Some(_)) => parts.to_timestamp().ok()?.to_string(),
    })
}

/// What text that stayed text may really be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookalike {
    DecimalComma,
    GroupedNumber,
    PaddedNumber,
    Date,
    Null,
}

impl Lookalike {
    pub fn of(text: &str) -> Option<Self> {
        let is_number = |text: &str| Number::parse(text).is_some_and(|number| !number.is_code());
        if is_number(text) {
            None
        } else if ["NA", "N/A", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N"].contains(&text) {
            Some(Self::Null)
        } else if is_number(text.trim()) {
            Some(Self::PaddedNumber)
        } else if is_number(&text.replacen(',', ".", 1)) {
            Some(Self::DecimalComma)
        } else if is_date(text) {
            Some(Self::Date)
        } else {
            (text.contains(',') && is_number(&text.replace([',', '.'], ""))).then_some(Self::GroupedNumber)
        }
    }

    /// Follows "such as `…`, which".
    pub fn advice(self) -> &'static str {
        match self {
            Self::DecimalComma => "may have a decimal comma; if so, set csv = { decimal = \",\" }",
            Self::GroupedNumber => "has a thousands separator; save the file without them to load numbers",
            Self::PaddedNumber => "is a number with spaces around it; save the file without them to load numbers",
            Self::Date => "may be a date; if so, say how it is written, as in csv = { date_format = \"%d/%m/%Y\" }",
            Self::Null => "may stand for NULL; if so, list it, as in csv = { null_values = [\"NA\"] }",
        }
    }
}

fn is_date(text: &str) -> bool {
    const FORMATS: [&str; 12] = [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d-%m-%Y",
        "%m-%d-%Y",
        "%Y/%m/%d",
        "%d %b %Y",
        "%d-%b-%Y",
        "%d %B %Y",
        "%b %d, %Y",
        "%B %d, %Y",
        "%Y.%m.%d",
    ];
    let starts_with_date = |format: &&str| {
        strtime::BrokenDownTime::parse_prefix(format, text).is_ok_and(|(parts, length)| {
            parts.to_date().is_ok() && (length == text.len() || text[length..].starts_with(' '))
        })
    };
    text.len() >= 8 && FORMATS.iter().any(starts_with_date)
}
