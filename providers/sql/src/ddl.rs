//! Schema changes as SQL.

use sqlload_api::{Column, RUN_LOG, SchemaChange, TableName};

use crate::retype::Retype;
use crate::{Syntax, ident, qualified, run_log};

pub fn statements(syntax: &dyn Syntax, change: &SchemaChange) -> Vec<String> {
    let define = |column: &Column| format!("{} {}", ident(&column.name), syntax.type_name(&column.kind));
    let define_all = |columns: &[Column]| columns.iter().map(define).collect::<Vec<_>>().join(", ");
    let statement = match *change {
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
        SchemaChange::RenameTable(table, new) => format!("ALTER TABLE {} RENAME TO {}", qualified(table), ident(new)),
        SchemaChange::RenameColumn(table, old, new) => {
            format!("ALTER TABLE {} RENAME COLUMN {} TO {}", qualified(table), ident(old), ident(new))
        }
        SchemaChange::Retype(table, column, to, conversion) => {
            return Retype { syntax, table, column, to }.statements(conversion);
        }
        SchemaChange::SetComment(table, comment) => {
            format!("COMMENT ON TABLE {} IS {}", qualified(table), syntax.literal(comment))
        }
    };
    vec![statement]
}
