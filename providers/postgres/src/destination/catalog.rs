//! The live tables of a Postgres database.

use sqlload_api::{Catalog, Column, Error, LiveTable, Result, TableName, Type};
use sqlload_sql::{Row, Syntax};

use crate::connect::Client;
use crate::syntax::Postgres;
use crate::types::type_named;

pub async fn read(client: &Client, schemas: &[String], only: Option<&str>) -> Result<Catalog> {
    let names = schemas.iter().map(|schema| Postgres.literal(schema)).collect::<Vec<_>>().join(", ");
    let is_wanted = only.map_or("true".to_owned(), |name| format!("c.relname = {}", Postgres.literal(name)));
    let schemas = client.query(&format!("SELECT nspname FROM pg_namespace WHERE nspname IN ({names})")).await?;
    let tables = client
        .query(&format!(
            "SELECT n.nspname, c.relname, c.relkind NOT IN ('r', 'p'), obj_description(c.oid, 'pg_class'), \
               (SELECT json_agg(json_build_array(attname, format_type(atttypid, atttypmod)) ORDER BY attnum) \
                FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped), \
               (SELECT json_agg(ARRAY(SELECT coalesce(attname, '') FROM unnest(indkey) WITH ORDINALITY AS k (number, place) \
                                      LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = number ORDER BY place)) \
                FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL) \
             FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace \
             WHERE n.nspname IN ({names}) AND {is_wanted} AND c.relkind IN ('r', 'p', 'v', 'm', 'f') ORDER BY 1, 2"
        ))
        .await?;
    Ok(Catalog {
        schemas: schemas.into_iter().flatten().flatten().collect(),
        tables: tables
            .iter()
            .map(table)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::internal("an unreadable catalog"))?,
        ..Catalog::default()
    })
}

fn table(row: &Row) -> Option<LiveTable> {
    let [Some(schema), Some(name), Some(is_view), comment, columns, indexes] = row.as_slice() else { return None };
    let columns: Vec<(String, String)> = serde_json::from_str(columns.as_deref().unwrap_or("[]")).ok()?;
    Some(LiveTable {
        name: TableName::new(schema, name),
        columns: columns.into_iter().map(|(name, kind)| Column { name, kind: type_named(&kind) }).collect(),
        comment: comment.clone(),
        indexes: serde_json::from_str(indexes.as_deref().unwrap_or("[]")).ok()?,
        is_view: is_view == "t",
    })
}

pub async fn resolve_native(client: &Client, name: &str) -> Result<Type> {
    // Only a described statement gives the modifier, and only `pg_typeof` keeps a domain.
    let null = format!("CAST(NULL AS {name})");
    let statement = client.driver.prepare(&format!("SELECT {null}")).await.map_err(|cause| client.error(cause))?;
    let (base, modifier) =
        statement.columns().first().map_or((0, -1), |column| (column.type_().oid(), column.type_modifier()));
    let sql = format!(
        "SELECT format_type(kind, CASE kind WHEN {base} THEN {modifier} END) FROM CAST(pg_typeof({null}) AS oid) AS kind"
    );
    Ok(type_named(client.value(&sql).await?.as_deref().unwrap_or(name)))
}
