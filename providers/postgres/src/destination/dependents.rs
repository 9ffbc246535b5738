//! What stands in the way of a change of type. Renames and new columns carry everything with them by themselves.

use std::collections::BTreeMap;

use sqlload_api::{Alteration, Column, Dependents, Result, Type};
use sqlload_sql::{Syntax, qualified};

use super::catalog::literals;
use super::views;
use crate::connect::Client;
use crate::syntax::Postgres;
use crate::types::fits;

/// An index like the one that we put on a text cursor.
const IS_BYTEWISE: &str = "indnatts = 1 AND indexprs IS NULL AND pg_get_indexdef(indexrelid) LIKE '% COLLATE \"C\")'";

/// An object that depends on another.
struct Dependent {
    /// Its oid, if it is a plain view.
    view: Option<String>,
    description: String,
}

pub async fn find(client: &Client, alteration: &Alteration) -> Result<Dependents> {
    if alteration.retyped.is_empty() {
        return Ok(Dependents::default());
    }
    // With no search path, every name is printed in full, whoever asks.
    client.execute("BEGIN; SET LOCAL search_path = ''").await?;
    let found = within_transaction(client, alteration).await;
    client.execute("ROLLBACK").await?;
    found
}

async fn within_transaction(client: &Client, alteration: &Alteration) -> Result<Dependents> {
    let mut obstacles = Vec::new();
    // By view, the views that read it. The table is the empty key.
    let mut readers: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut pending = vec![(String::new(), of_columns(alteration))];
    while let Some((read, condition)) = pending.pop() {
        let mut views = Vec::new();
        for Dependent { view, description } in dependents(client, &condition).await? {
            match view {
                Some(view) if view != read => views.push(view),
                Some(_) => {}
                None => obstacles.push(format!("{description} depends on it")),
            }
        }
        readers.insert(read, views.clone());
        views.retain(|view| !readers.contains_key(view));
        pending.extend(views.into_iter().map(|view| (view.clone(), of_view(&view))));
    }
    obstacles.sort();
    obstacles.dedup();
    let mut order = Vec::new();
    readers_first("", &mut readers, &mut order);
    order.reverse();
    let indexes = client.query(&bytewise_indexes(alteration)).await?;
    // This may leave the transaction failed, so it comes last.
    let mut found = views::recreate(client, alteration, &order[1..]).await?;
    found.obstacles.extend(obstacles);
    for row in indexes {
        let [Some(drop), Some(create)] = row.as_slice() else { continue };
        found.drop.push(drop.clone());
        found.restore.push(create.clone());
    }
    Ok(found)
}

/// Only text has a collation, so they are made again without it.
fn bytewise_indexes(alteration: &Alteration) -> String {
    let columns = alteration.retyped.iter().filter(|new| !fits(&new.kind, &Type::Text)).map(|new| &new.name);
    format!(
        "SELECT 'DROP INDEX ' || indexrelid::regclass, regexp_replace(pg_get_indexdef(indexrelid), ' COLLATE \"C\"[)]$', ')') \
         FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0] \
         WHERE indrelid = {}::regclass AND {IS_BYTEWISE} AND attname = ANY (ARRAY[{}]::name[]) ORDER BY 1",
        Postgres.literal(&qualified(&alteration.table.name)),
        literals(columns),
    )
}

fn readers_first(view: &str, readers: &mut BTreeMap<String, Vec<String>>, order: &mut Vec<String>) {
    let Some(own) = readers.remove(view) else { return };
    own.iter().for_each(|reader| readers_first(reader, readers, order));
    order.push(view.to_owned());
}

/// Postgres makes indexes, constraints and defaults again by itself. Across kinds of type, only plain ones are sure to
/// work.
fn of_columns(alteration: &Alteration) -> String {
    let table = format!("{}::regclass", Postgres.literal(&qualified(&alteration.table.name)));
    // Partitions and heirs change with their parent.
    let family = format!(
        "ARRAY(WITH RECURSIVE f (oid) AS (SELECT {table}::oid UNION SELECT inhrelid FROM pg_inherits JOIN f ON inhparent = f.oid) TABLE f)"
    );
    let is_one_of = |columns: Vec<&Column>| {
        format!(
            "(d.refobjid, d.refobjsubid) IN (SELECT attrelid, attnum FROM pg_attribute WHERE attrelid = ANY ({family}) AND attname = ANY (ARRAY[{}]::name[]))",
            literals(columns.iter().map(|column| &column.name))
        )
    };
    let changes_kind = |new: &&Column| {
        let old = alteration.table.columns.iter().find(|old| old.name == new.name);
        old.is_some_and(|old| !is_same_kind(&old.kind, &new.kind))
    };
    let (all, unlike) = (alteration.retyped.iter(), alteration.retyped.iter().filter(changes_kind));
    format!(
        "d.refclassid = 'pg_class'::regclass AND d.refobjid = ANY ({family}) AND {} AND CASE d.classid \
           WHEN 'pg_statistic_ext'::regclass THEN false \
           WHEN 'pg_class'::regclass THEN d.objsubid > 0 OR {unlike} AND d.deptype = 'i' OR {unlike} AND EXISTS ( \
             SELECT FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid JOIN pg_am ON pg_am.oid = i.relam \
             WHERE indexrelid = d.objid AND NOT ({IS_BYTEWISE}) AND (indexprs IS NOT NULL OR indpred IS NOT NULL OR amname <> 'btree' \
               OR pg_get_indexdef(indexrelid) ~ ' COLLATE |_ops[,)]')) \
           WHEN 'pg_constraint'::regclass THEN {unlike} \
             AND EXISTS (SELECT FROM pg_constraint WHERE oid = d.objid AND contype IN ('c', 'f', 'x')) \
           WHEN 'pg_attrdef'::regclass THEN {unlike} \
             OR EXISTS (SELECT FROM pg_attrdef WHERE oid = d.objid AND adnum <> d.refobjsubid) \
           ELSE true END",
        is_one_of(all.collect()),
        unlike = is_one_of(unlike.collect()),
    )
}

fn is_same_kind(a: &Type, b: &Type) -> bool {
    let both_fit = |widest: Type| fits(a, &widest) && fits(b, &widest);
    fits(a, b) || both_fit(Type::Text) || both_fit(Type::Native("numeric".to_owned()))
}

fn of_view(oid: &str) -> String {
    format!(
        "d.deptype <> 'i' AND (d.refclassid, d.refobjid) IN (('pg_class'::regclass::oid, {oid}::oid), \
           ('pg_type'::regclass::oid, (SELECT reltype FROM pg_class WHERE oid = {oid})))"
    )
}

async fn dependents(client: &Client, condition: &str) -> Result<Vec<Dependent>> {
    let sql = format!(
        "SELECT DISTINCT CASE WHEN v.relkind = 'v' THEN v.oid END, \
           coalesce(pg_describe_object('pg_class'::regclass, v.oid, 0), pg_describe_object(d.classid, d.objid, d.objsubid)) \
         FROM pg_depend AS d \
           LEFT JOIN pg_rewrite AS r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid AND r.rulename = '_RETURN' \
           LEFT JOIN pg_class AS v ON v.oid = coalesce(r.ev_class, \
             CASE WHEN d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_type'::regclass THEN d.objid END) \
         WHERE {condition} ORDER BY 2"
    );
    let dependent = |mut row: sqlload_sql::Row| Some(Dependent { description: row.pop()??, view: row.pop()? });
    Ok(client.query(&sql).await?.into_iter().filter_map(dependent).collect())
}
