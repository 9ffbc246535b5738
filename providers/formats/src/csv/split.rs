//! Splits CSV text into fields. It is our own because an unquoted empty field and `""` must stay apart.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq)]
pub struct RawField {
    /// Inside any quotes.
    pub span: Range<usize>,
    pub is_quoted: bool,
    pub has_doubled_quotes: bool,
}

#[derive(Debug, PartialEq)]
pub enum Split {
    Row {
        bytes: usize,
        lines: u64,
    },
    /// The text ends before the row is known to.
    NeedsMore,
    UnclosedQuote,
    TextAfterQuote,
}

pub struct Splitter {
    delimiter: u8,
    quote: Option<u8>,
}

impl Splitter {
    pub fn new(delimiter: u8, quote: Option<u8>) -> Self {
        Self { delimiter, quote }
    }

    /// Splits the row that `text` starts with. `is_complete` says that nothing follows `text`.
    #[inline]
    pub fn row(&self, text: &[u8], is_complete: bool, fields: &mut Vec<RawField>) -> Split {
        fields.clear();
        let (mut at, mut lines) = (0, 1);
        loop {
            match self.quote.filter(|quote| text.get(at) == Some(quote)) {
                Some(quote) => {
                    let Some(field) = quoted(text, at + 1, quote) else {
                        return if is_complete { Split::UnclosedQuote } else { Split::NeedsMore };
                    };
                    lines += memchr::memchr_iter(b'\n', &text[field.span.clone()]).count() as u64;
                    at = field.span.end + 1;
                    fields.push(field);
                }
                None => {
                    let ends = |byte: &u8| *byte == self.delimiter || *byte == b'\n' || *byte == b'\r';
                    let end = text[at..].iter().position(ends).map_or(text.len(), |length| at + length);
                    fields.push(RawField { span: at..end, is_quoted: false, has_doubled_quotes: false });
                    at = end;
                }
            }
            match &text[at..] {
                [byte, ..] if *byte == self.delimiter => at += 1,
                [] | [b'\r'] if !is_complete => return Split::NeedsMore,
                [] => return Split::Row { bytes: at, lines },
                [b'\r', b'\n', ..] => return Split::Row { bytes: at + 2, lines },
                [b'\n' | b'\r', ..] => return Split::Row { bytes: at + 1, lines },
                _ => return Split::TextAfterQuote,
            }
        }
    }
}

fn quoted(text: &[u8], start: usize, quote: u8) -> Option<RawField> {
    let mut end = start + memchr::memchr(quote, &text[start..])?;
    let mut has_doubled_quotes = false;
    while text.get(end + 1) == Some(&quote) {
        has_doubled_quotes = true;
        end += 2 + memchr::memchr(quote, &text[end + 2..])?;
    }
    Some(RawField { span: start..end, is_quoted: true, has_doubled_quotes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_round_trip_and_no_prefix_passes_for_a_row() {
        let mut random = fastrand::Rng::with_seed(5);
        let (splitter, mut fields) = (Splitter::new(b',', Some(b'"')), Vec::new());
        for _ in 0..3000 {
            let values: Vec<String> = (0..random.usize(1..5))
                .map(|_| (0..random.usize(..5)).map(|_| ['a', ',', '"', '\n', '\r', 'é'][random.usize(..6)]).collect())
                .collect();
            let write = |value: &String| match value.contains([',', '"', '\n', '\r']) {
                true => format!("\"{}\"", value.replace('"', "\"\"")),
                false => value.clone(),
            };
            let row = values.iter().map(write).collect::<Vec<_>>().join(",") + ["\n", "\r\n"][random.usize(..2)];

            for cut in 0..row.len() {
                assert_eq!(splitter.row(&row.as_bytes()[..cut], false, &mut fields), Split::NeedsMore, "{row:?}");
            }
            let lines = row.matches('\n').count() as u64;
            assert_eq!(splitter.row(row.as_bytes(), false, &mut fields), Split::Row { bytes: row.len(), lines });
            let read: Vec<String> = fields.iter().map(|field| row[field.span.clone()].replace("\"\"", "\"")).collect();
            assert_eq!(read, values);
        }
    }
}
