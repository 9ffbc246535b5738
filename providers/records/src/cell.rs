//! One value of a record, before it has a type.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Null,
    /// Text that may spell anything, as in CSV. `plain` is the same value in ISO spelling.
    Untyped {
        text: &'a str,
        plain: &'a str,
    },
    /// Text that its format says is text, as in JSON.
    String(&'a str),
    Number(&'a str),
    Bool(bool),
    /// An object or a list, as JSON.
    Nested(&'a str),
}

impl<'a> Cell<'a> {
    pub fn untyped(text: &'a str) -> Self {
        Self::Untyped { text, plain: text }
    }

    /// The value as it was written.
    #[inline]
    pub fn text(&self) -> &'a str {
        match self {
            Self::Null => "",
            Self::Untyped { text, .. } | Self::String(text) | Self::Number(text) | Self::Nested(text) => text,
            Self::Bool(true) => "true",
            Self::Bool(false) => "false",
        }
    }

    #[inline]
    pub(crate) fn plain(&self) -> &'a str {
        match self {
            Self::Untyped { plain, .. } => plain,
            other => other.text(),
        }
    }
}

pub(crate) fn parse_bool(text: &str) -> Option<bool> {
    [true, false].into_iter().find(|value| text.eq_ignore_ascii_case(Cell::Bool(*value).text()))
}
