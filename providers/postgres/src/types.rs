//! Postgres's types and ours.

use sqlload_api::Type;

/// Postgres counts days and microseconds from 2000.
pub const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * sqlload_api::temporal::DAY;

const TYPES: [(Type, &str); 14] = [
    (Type::Bool, "boolean"),
    (Type::SmallInt, "smallint"),
    (Type::Int32, "integer"),
    (Type::Int, "bigint"),
    (Type::Float32, "real"),
    (Type::Float, "double precision"),
    (Type::Text, "text"),
    (Type::Date, "date"),
    (Type::Time, "time without time zone"),
    (Type::TimestampNtz, "timestamp without time zone"),
    (Type::TimestampTz, "timestamp with time zone"),
    (Type::Json, "jsonb"),
    (Type::Uuid, "uuid"),
    (Type::Binary, "bytea"),
];

pub fn name_of(kind: &Type) -> String {
    match kind {
        Type::Decimal(precision, scale) => format!("numeric({precision},{scale})"),
        Type::Varchar(length) => format!("character varying({length})"),
        Type::Native(name) => name.clone(),
        plain => TYPES.iter().find(|(known, _)| known == plain).map_or("", |(_, name)| name).to_owned(),
    }
}

/// The type that `format_type` calls `name`.
pub fn type_named(name: &str) -> Type {
    let known = TYPES.iter().find(|(_, known)| *known == name).map(|(kind, _)| kind.clone());
    let sized = || match split_modifier(name) {
        (base, modifier) if base == "numeric" && modifier.len() == 2 => Type::decimal(modifier[0], modifier[1]),
        (base, modifier) if base == "character varying" => Some(Type::Varchar(u32::try_from(*modifier.first()?).ok()?)),
        _ => None,
    };
    known.or_else(sized).unwrap_or_else(|| Type::Native(name.to_owned()))
}

/// Whether `wide` holds every value of `narrow` unchanged.
pub fn fits(narrow: &Type, wide: &Type) -> bool {
    if !matches!((narrow, wide), (Type::Native(_), _) | (_, Type::Native(_))) || narrow == wide {
        return narrow.fits_in(wide);
    }
    let (narrow, wide) = (name_of(narrow), name_of(wide));
    if let Some((narrow, wide)) = narrow.strip_suffix("[]").zip(wide.strip_suffix("[]")) {
        return fits(&type_named(narrow), &type_named(wide));
    }
    let ((ours, size), (theirs, room)) = (split_modifier(&narrow), split_modifier(&wide));
    match (ours.as_str(), size.as_slice(), theirs.as_str(), room.as_slice()) {
        ("character varying" | "text", _, "character varying" | "text", []) => true,
        ("smallint" | "integer" | "bigint", _, "numeric", []) => true,
        _ if ours != theirs => false,
        (.., []) => true,
        ("numeric", [digits, scale], _, [all, after]) => scale <= after && digits - scale <= all - after,
        // A longer `bit` pads its values with zeros.
        (base, [size], _, [room]) => base != "bit" && size <= room,
        _ => false,
    }
}

/// Postgres changes only its catalog where a limit grows and the stored bytes stay.
pub fn rewrites(from: &Type, to: &Type) -> bool {
    let ((ours, size), (theirs, room)) = (split_modifier(&name_of(from)), split_modifier(&name_of(to)));
    match ours.as_str() {
        "character varying" | "text" => !fits(from, to),
        "numeric" => theirs != ours || !(room.is_empty() || room.get(1) == size.get(1)),
        base => theirs != ours || base == "character" || base.ends_with("[]"),
    }
}

/// `timestamp(3) with time zone` is `timestamp with time zone` and `[3]`.
pub fn split_modifier(name: &str) -> (String, Vec<i64>) {
    match name.split_once('(').and_then(|(before, rest)| Some((before, rest.split_once(')')?))) {
        Some((before, (numbers, after))) => {
            (format!("{before}{after}"), numbers.split(',').filter_map(|number| number.parse().ok()).collect())
        }
        None => (name.to_owned(), Vec::new()),
    }
}
