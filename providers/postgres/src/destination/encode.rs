//! Rows into the tuples of binary COPY.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::*;
use sqlload_api::temporal::{INFINITE_DATE, INFINITE_TIMESTAMP};
use sqlload_api::{Field, Stamp, Type};

use crate::numeric;
use crate::types::{EPOCH_DAYS, EPOCH_MICROS};

const NULL: [u8; 4] = (-1_i32).to_be_bytes();
const JSONB_VERSION: u8 = 1;

type Encoder<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

pub fn batch(batch: &RecordBatch, fields: &[Field], stamp: Option<&Stamp>) -> Vec<u8> {
    let columns: Vec<_> = batch
        .columns()
        .iter()
        .zip(fields)
        .map(|(array, field)| (array.nulls(), encoder(array, &field.carried())))
        .collect();
    let (count, suffix) = frame(fields.len(), stamp);
    let mut out =
        Vec::with_capacity(batch.get_array_memory_size() + batch.num_rows() * (4 * fields.len() + 2 + suffix.len()));
    for row in 0..batch.num_rows() {
        out.extend(count);
        for (nulls, encode) in &columns {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) { out.extend(NULL) } else { encode(row, &mut out) }
        }
        out.extend_from_slice(&suffix);
    }
    out
}

/// Adds the stamp to tuples that another Postgres sent.
pub fn stamped(tuples: Vec<u8>, ends: &[usize], fields: usize, stamp: Option<&Stamp>) -> Vec<u8> {
    if stamp.is_none() {
        return tuples;
    }
    let (count, suffix) = frame(fields, stamp);
    let mut out = Vec::with_capacity(tuples.len() + ends.len() * suffix.len());
    let mut start = 0;
    for &end in ends {
        out.extend(count);
        out.extend_from_slice(&tuples[start + count.len()..end]);
        out.extend_from_slice(&suffix);
        start = end;
    }
    out
}

/// What stands before and after a tuple's own fields.
fn frame(fields: usize, stamp: Option<&Stamp>) -> ([u8; 2], Vec<u8>) {
    let mut suffix = Vec::new();
    if let Some(stamp) = stamp {
        put(stamp.load_id.as_bytes(), &mut suffix);
        put(&timestamp(stamp.loaded_at), &mut suffix);
    }
    ((fields as i16 + if stamp.is_some() { 2 } else { 0 }).to_be_bytes(), suffix)
}

#[inline]
fn put(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend((bytes.len() as i32).to_be_bytes());
    out.extend_from_slice(bytes);
}

fn encoder<'a>(array: &'a ArrayRef, kind: &Type) -> Encoder<'a> {
    match *kind {
        Type::SmallInt => fixed::<Int16Type, _>(array, i16::to_be_bytes),
        Type::Int32 => fixed::<Int32Type, _>(array, i32::to_be_bytes),
        Type::Int => fixed::<Int64Type, _>(array, i64::to_be_bytes),
        Type::Float32 => fixed::<Float32Type, _>(array, f32::to_be_bytes),
        Type::Float => fixed::<Float64Type, _>(array, f64::to_be_bytes),
        Type::Date => fixed::<Date32Type, _>(array, date),
        Type::Time => fixed::<Time64MicrosecondType, _>(array, i64::to_be_bytes),
        Type::TimestampNtz | Type::TimestampTz => fixed::<TimestampMicrosecondType, _>(array, timestamp),
        Type::Bool => each(array.as_boolean(), |values, row, out| put(&[u8::from(values.value(row))], out)),
        Type::Decimal(_, scale) => each(array.as_primitive::<Decimal128Type>(), move |values, row, out| {
            numeric::encode(values.value(row), scale, out)
        }),
        Type::Uuid => each(array.as_fixed_size_binary(), |values, row, out| put(values.value(row), out)),
        Type::Binary => each(array.as_binary::<i32>(), |values, row, out| put(values.value(row), out)),
        Type::Text | Type::Varchar(_) | Type::Native(_) => {
            each(array.as_string::<i32>(), |values, row, out| put(values.value(row).as_bytes(), out))
        }
        Type::Json => each(array.as_string::<i32>(), |values, row, out| {
            out.extend((values.value_length(row) + 1).to_be_bytes());
            out.push(JSONB_VERSION);
            out.extend_from_slice(values.value(row).as_bytes());
        }),
    }
}

fn each<'a, A>(values: &'a A, encode: impl Fn(&A, usize, &mut Vec<u8>) + 'a) -> Encoder<'a> {
    Box::new(move |row, out| encode(values, row, out))
}

fn fixed<'a, T: ArrowPrimitiveType, const N: usize>(
    array: &'a ArrayRef,
    bytes: impl Fn(T::Native) -> [u8; N] + 'a,
) -> Encoder<'a> {
    each(array.as_primitive::<T>(), move |values, row, out| put(&bytes(values.value(row)), out))
}

/// A value too early for Postgres stays finite, so that the server refuses it.
fn date(days: i32) -> [u8; 4] {
    let days = match days {
        INFINITE_DATE => i32::MAX,
        _ if days == -INFINITE_DATE => i32::MIN,
        _ => days.saturating_sub(EPOCH_DAYS).max(i32::MIN + 1),
    };
    days.to_be_bytes()
}

fn timestamp(micros: i64) -> [u8; 8] {
    let micros = match micros {
        INFINITE_TIMESTAMP => i64::MAX,
        _ if micros == -INFINITE_TIMESTAMP => i64::MIN,
        _ => micros.saturating_sub(EPOCH_MICROS).max(i64::MIN + 1),
    };
    micros.to_be_bytes()
}
