//! Declared columns against live ones.

use sqlload_api::printable;

use super::{columns, count};
use crate::contract::{Comparison, Difference};

pub fn differences_text(tables: &[Comparison]) -> String {
    let row = |Difference { column, declared, live }: &Difference| match (declared, live) {
        (Some(declared), Some(live)) => vec![format!("~ {column}"), format!("declared {declared}, live {live}")],
        (Some(declared), None) => vec![format!("- {column}"), format!("declared {declared}, and not in the table")],
        (None, live) => {
            vec![format!("+ {column}"), live.iter().map(|live| format!("live {live}, and not declared")).collect()]
        }
    };
    let differing: Vec<&Comparison> = tables.iter().filter(|table| !table.differences.is_empty()).collect();
    let table = |table: &&Comparison| {
        format!("  {}\n{}\n", printable(&table.table), columns(table.differences.iter().map(row), 6))
    };
    let compared = count(tables.len() as u64, "table");
    differing.iter().map(table).collect::<String>()
        + &format!("Contract: {compared} compared, {} with differences.\n", differing.len())
}
