//! Views that make way for a change of type, and come back with all that was set on them.

use sqlload_api::{Alteration, Column, Dependents, Error, ErrorKind, Result};
use sqlload_sql::{Syntax, ident};

use crate::connect::Client;
use crate::syntax::Postgres;
use crate::types::name_of;

const GRANT: &str = "format('GRANT %s%s ON %s TO %s%s', privilege_type, part, c.oid::regclass, \
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)";

/// `oids` has each view after those that it reads.
pub async fn recreate(client: &Client, alteration: &Alteration, oids: &[String]) -> Result<Dependents> {
    if oids.is_empty() {
        return Ok(Dependents::default());
    }
    let views = format!(
        "FROM unnest(ARRAY[{}]::oid[]) WITH ORDINALITY AS v (oid, place) JOIN pg_class AS c USING (oid)",
        oids.join(", ")
    );
    let mut found = Dependents::default();
    let mut schemas = vec![ident(&alteration.table.name.schema)];
    let sql = format!(
        "SELECT c.oid::regclass, relnamespace::regnamespace, pg_has_role(relowner, 'USAGE') {views} ORDER BY place"
    );
    for row in client.query(&sql).await? {
        let [Some(name), Some(schema), Some(is_ours)] = row.as_slice() else { continue };
        found.recreated.push(name.clone());
        found.denied.extend((is_ours != "t").then(|| name.clone()));
        schemas.push(schema.clone());
    }
    found.drop = vec![format!("DROP VIEW {}", found.recreated.join(", "))];
    found.restore = client.query(&restore(&views)).await?.into_iter().flatten().flatten().collect();
    found.obstacles.extend(first_to_break(client, alteration, &views, &schemas).await?);
    Ok(found)
}

/// Default privileges would grant a new view what the old one may have lacked, so they are taken back.
fn restore(views: &str) -> String {
    format!(
        "SELECT statement {views}, LATERAL ( \
           SELECT 1, format('CREATE VIEW %s%s AS%s', c.oid::regclass, ' WITH (' || array_to_string(reloptions, ', ') || ')', \
             rtrim(pg_get_viewdef(c.oid), ';')) \
           UNION SELECT 2, format('ALTER VIEW %s OWNER TO %s', c.oid::regclass, relowner::regrole) \
           UNION SELECT 3, format('REVOKE ALL ON %s FROM %s', c.oid::regclass, \
               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) \
             FROM pg_default_acl, aclexplode(defaclacl) \
             WHERE defaclobjtype = 'r' AND defaclnamespace IN (0, relnamespace) AND grantee <> relowner \
           UNION SELECT 4, {GRANT} FROM ( \
               SELECT '', relacl UNION ALL SELECT format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = c.oid \
             ) AS a (part, list), aclexplode(list) WHERE grantee <> relowner \
           UNION SELECT 5, format('COMMENT ON %s %s%s IS %L', CASE objsubid WHEN 0 THEN 'VIEW' ELSE 'COLUMN' END, \
               c.oid::regclass, '.' || quote_ident(attname), description) \
             FROM pg_description LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid \
             WHERE classoid = 'pg_class'::regclass AND objoid = c.oid \
         ) AS s (part, statement) ORDER BY place, part, statement COLLATE \"C\""
    )
}

/// Has the server parse each view against the new types. A `WITH` query of the same name hides the table, and each
/// view before it, since their names are printed bare while their schemas are on the search path.
async fn first_to_break(
    client: &Client,
    alteration: &Alteration,
    views: &str,
    schemas: &[String],
) -> Result<Option<String>> {
    client
        .execute(&format!("SELECT set_config('search_path', {}, true)", Postgres.literal(&schemas.join(", "))))
        .await?;
    let stand_in = |column: &Column| {
        let kind = &alteration.retyped.iter().find(|new| new.name == column.name).unwrap_or(column).kind;
        format!("CAST(NULL AS {}) AS {}", name_of(kind), ident(&column.name))
    };
    let columns: Vec<String> = alteration.table.columns.iter().map(stand_in).collect();
    let mut with = format!("WITH {} AS (SELECT {})", ident(&alteration.table.name.name), columns.join(", "));
    let sql = format!(
        "SELECT relnamespace::regnamespace, relname, pg_table_is_visible(c.oid), rtrim(pg_get_viewdef(c.oid), ';') {views} ORDER BY place"
    );
    for row in client.query(&sql).await? {
        let [Some(schema), Some(name), Some(is_bare), Some(query)] = row.as_slice() else { continue };
        let parsed = client.driver.prepare(&format!("{with} SELECT FROM ({query}) AS v")).await;
        match parsed.map_err(|cause| (cause.as_db_error().map(|said| said.message().to_owned()), client.error(cause))) {
            Ok(_) if is_bare == "t" => with += &format!(", {} AS ({query})", ident(name)),
            Ok(_) => {}
            // A role that only plans may not see into every schema.
            Err((_, Error { kind: ErrorKind::Permission, .. })) => break,
            Err((Some(said), error)) if !error.is_retryable() => {
                return Ok(Some(format!("the view {schema}.{name} would break ({said})")));
            }
            Err((_, error)) => return Err(error),
        }
    }
    Ok(None)
}
