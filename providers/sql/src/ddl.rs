//! Schema changes as SQL.

use sqlload_api::{Column, RUN_LOG, SchemaChange, TableName};

use crate::{Syntax, ident, qualified, run_log};

pub fn statement(syntax: &dyn Syntax, change: &SchemaChange) -> String {
    let define = |column: &Column| format!("{} {}", ident(&column.name), syntax.type_name(&column.kind));
    let define_all = |columns: &[Column]| columns.iter().map(define).collect::<Vec<_>>().join(", ");
    match *change {
        SchemaChange::CreateSchema(schema) => format!("CREATE SCHEMA IF NOT EXISTS {}", ident(schema)),
        SchemaChange::CreateRunLog(schema) => {
            let log = qualified(&TableName::new(schema, RUN_LOG));
            format!("CREATE TABLE IF NOT EXISTS {log} ({})", define_all(&run_log::columns()))
        }
        SchemaChange::CreateTable(table, columns) => {
            format!("CREATE TABLE {} ({})", qualified(table), define_all(columns))
        }
        SchemaChange::CreateIndex(table, index) => {
            let collation =
                if index.bytewise { format!(" COLLATE {}", syntax.bytewise_collation()) } else { String::new() };
            let columns: Vec<String> = index.columns.iter().map(|name| ident(name) + &collation).collect();
            format!("CREATE INDEX ON {} ({})", qualified(table), columns.join(", "))
        }
        SchemaChange::AddColumn(table, column) => {
            format!("ALTER TABLE {} ADD COLUMN {}", qualified(table), define(column))
        }
        SchemaChange::Retype(table, column) => {
            let (name, kind) = (ident(&column.name), syntax.type_name(&column.kind));
            format!(
                "ALTER TABLE {} ALTER COLUMN {name} TYPE {kind} USING CAST(CAST({name} AS TEXT) AS {kind})",
                qualified(table)
            )
        }
        SchemaChange::SetComment(table, comment) => {
            format!("COMMENT ON TABLE {} IS {}", qualified(table), syntax.literal(comment))
        }
    }
}
