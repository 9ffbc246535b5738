//! Which type widens to which. A destination adds only what it knows of its native types.

use crate::{MAX_PRECISION, Type};

impl Type {
    /// Whether `other` holds every value of this type unchanged.
    pub fn fits_in(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::SmallInt, Self::Int32 | Self::Int) | (Self::Int32, Self::Int) | (Self::Float32, Self::Float) => true,
            (Self::Varchar(_), Self::Text) => true,
            (Self::Varchar(length), Self::Varchar(room)) => length <= room,
            (_, Self::Decimal(precision, scale)) => {
                self.digits().is_some_and(|(whole, fraction)| whole <= precision - scale && fraction <= *scale)
            }
            _ => false,
        }
    }

    /// The narrowest type that holds every value of both.
    pub fn union(&self, other: &Self) -> Option<Self> {
        if self.fits_in(other) {
            return Some(other.clone());
        }
        if other.fits_in(self) {
            return Some(self.clone());
        }
        let (ours, theirs) = (self.digits()?, other.digits()?);
        let (whole, scale) = (ours.0.max(theirs.0), ours.1.max(theirs.1));
        (whole + scale <= MAX_PRECISION).then_some(Self::Decimal(whole + scale, scale))
    }

    /// Digits before and after the point, for exact numbers.
    pub fn digits(&self) -> Option<(u8, u8)> {
        match self {
            Self::SmallInt => Some((5, 0)),
            Self::Int32 => Some((10, 0)),
            Self::Int => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((precision - scale, *scale)),
            _ => None,
        }
    }

    /// Whether every system spells a value of it alike.
    pub fn has_plain_form(&self) -> bool {
        matches!(self, Self::Text | Self::Varchar(_) | Self::Uuid | Self::Date) || matches!(self.digits(), Some((_, 0)))
    }

    /// Whether a column may become `other` with no consent. Each value keeps its meaning: `true` is 1, and a local
    /// time is UTC. One that is too large for `other` fails the change, and nothing is ever rounded.
    pub fn widens_to(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self.fits_in(other) => true,
            (Self::Bool, _) => other.digits().is_some_and(|(whole, _)| whole > 0),
            (Self::Date, Self::TimestampNtz) | (Self::Date | Self::TimestampNtz, Self::TimestampTz) => true,
            // At the full precision, a larger scale can only take its digits from before the point.
            (_, Self::Decimal(MAX_PRECISION, scale)) => self.digits().is_some_and(|(_, fraction)| fraction <= *scale),
            _ => false,
        }
    }

    /// The type for a column of this type to take `other`'s values as well, if widening can give one.
    pub fn widened_for(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            _ if let Some(union) = self.union(other) => Some(union),
            _ if self.widens_to(other) => Some(other.clone()),
            (Self::TimestampNtz, Self::Date) => Some(Self::TimestampNtz),
            _ => Some(Self::Decimal(MAX_PRECISION, self.digits()?.1.max(other.digits()?.1))),
        }
    }

    /// The step that `auto_widen` takes for values of the inferred type `seen`, if it needs one and has one.
    pub fn auto_widened(&self, seen: &Self) -> Option<Self> {
        let wider = match (self, seen) {
            (Self::TimestampNtz, Self::TimestampTz) => Self::TimestampTz,
            _ if seen.digits().is_none() => return None,
            _ => match self.widened_for(seen)? {
                Self::Decimal(_, scale) if !seen.fits_in(self) => Self::Decimal(MAX_PRECISION, scale),
                other => other,
            },
        };
        (wider != *self).then_some(wider)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_documented_changes_are_widenings() -> crate::Result<()> {
        for (from, to, expected) in [
            ("int32", "int", true),
            ("int", "int32", false),
            ("int", "decimal(19,0)", true),
            ("int", "decimal(18,0)", false),
            ("int", "float", false),
            ("int", "text", false),
            ("decimal(12,2)", "decimal(14,4)", true),
            ("decimal(12,2)", "decimal(12,4)", false),
            ("decimal(38,9)", "decimal(38,21)", true),
            ("decimal(38,9)", "decimal(38,2)", false),
            ("bool", "smallint", true),
            ("bool", "decimal(2,2)", false),
            ("timestamp_ntz", "timestamp_tz", true),
            ("timestamp_tz", "timestamp_ntz", false),
        ] {
            assert_eq!(from.parse::<Type>()?.widens_to(&to.parse()?), expected, "{from} to {to}");
        }
        Ok(())
    }

    #[test]
    fn auto_widen_never_reaches_float_text_or_json() {
        assert_eq!(Type::Bool.auto_widened(&Type::Int), Some(Type::Int));
        assert_eq!(Type::Int.auto_widened(&Type::Decimal(38, 1)), Some(Type::Decimal(38, 1)));
        assert_eq!(Type::Decimal(38, 2).auto_widened(&Type::Decimal(38, 1)), None);
        for seen in [Type::Float, Type::Text, Type::Json, Type::Bool] {
            assert_eq!(Type::Int.auto_widened(&seen), None);
        }
    }

    #[test]
    fn a_union_loses_nothing() {
        assert_eq!(Type::Decimal(8, 2).union(&Type::Decimal(5, 3)), Some(Type::Decimal(9, 3)));
        assert_eq!(Type::Int.union(&Type::Decimal(4, 2)), Some(Type::Decimal(21, 2)));
        assert_eq!(Type::Decimal(38, 0).union(&Type::Decimal(4, 2)), None);
        assert_eq!(Type::Int.union(&Type::Float), None);
    }
}
