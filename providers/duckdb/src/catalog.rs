//! The live tables of a DuckDB file.

use sqlload_api::{Catalog, Column, LiveTable, Result, TableName};
use sqlload_sql::{Session, Syntax};

use crate::database::CATALOG;
use crate::syntax::{DuckDb, type_named};

pub async fn read(session: &mut dyn Session, schemas: &[String], only: &[String]) -> Result<Catalog> {
    let list = |names: &[String]| {
        names.iter().map(|name| format!("lower({})", DuckDb.literal(name))).collect::<Vec<_>>().join(", ")
    };
    let in_schemas = format!("database_name = '{CATALOG}' AND lower(schema_name) IN ({})", list(schemas));
    let is_wanted = if only.is_empty() { "true".to_owned() } else { format!("lower(table_name) IN ({})", list(only)) };

    let schemas = session.query(&format!("SELECT schema_name FROM duckdb_schemas() WHERE {in_schemas}")).await?;
    let columns = session
        .query(&format!(
            "SELECT schema_name, table_name, t.table_oid IS NULL, t.comment, column_name, data_type, t.estimated_size \
             FROM duckdb_columns() AS c LEFT JOIN duckdb_tables() AS t USING (database_name, schema_name, table_name) \
             WHERE {in_schemas} AND {is_wanted} ORDER BY schema_name, table_name, column_index"
        ))
        .await?;

    let mut tables = Vec::new();
    for rows in columns.chunk_by(|a, b| a[..2] == b[..2]) {
        let [Some(schema), Some(name), is_view, comment, ..] = rows[0].as_slice() else { continue };
        let column =
            |row: &Vec<Option<String>>| Some(Column { name: row[4].clone()?, kind: type_named(row[5].as_ref()?) });
        tables.push(LiveTable {
            name: TableName::new(schema, name),
            columns: rows.iter().filter_map(column).collect(),
            comment: comment.clone(),
            indexes: Vec::new(),
            is_view: is_view.as_deref() == Some("true"),
            estimated_rows: rows[0][6].as_ref().and_then(|rows| rows.parse().ok()),
        });
    }
    Ok(Catalog::new(schemas.into_iter().flatten().flatten().collect(), tables, Default::default()))
}
