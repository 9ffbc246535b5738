//! Views that make way for a change of type, and come back with all that was set on them.

use sqlload_api::{Alteration, Column, Dependents, Error, ErrorKind, Result};
use sqlload_sql::{Syntax, ident, qualified};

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
    let sql = format!("SELECT c.oid::regclass, pg_has_role(relowner, 'USAGE') {views} ORDER BY place");
    for row in client.query(&sql).await? {
        let [Some(name), Some(is_ours)] = row.as_slice() else { continue };
        found.recreated.push(name.clone());
        found.denied.extend((is_ours != "t").then(|| name.clone()));
    }
    found.drop = vec![format!("DROP VIEW {}", found.recreated.join(", "))];
    found.restore = client.query(&restore(&views)).await?.into_iter().flatten().flatten().collect();
    found.obstacles.extend(first_to_break(client, alteration, &views).await?);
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

/// Has the server parse each view against the new types. A `WITH` query stands in for the table, and for each view
/// before this one.
async fn first_to_break(client: &Client, alteration: &Alteration, views: &str) -> Result<Option<String>> {
    let typed = |column: &Column| {
        let kind = &alteration.retyped.iter().find(|new| new.name == column.name).unwrap_or(column).kind;
        format!("CAST(NULL AS {}) AS {}", name_of(kind), ident(&column.name))
    };
    let columns: Vec<String> = alteration.table.columns.iter().map(typed).collect();
    let sql = format!(
        "SELECT 0, oid::regclass, quote_ident(relname), NULL FROM pg_class WHERE oid = {}::regclass UNION ALL \
         SELECT place, c.oid::regclass, quote_ident(relname), rtrim(pg_get_viewdef(c.oid), ';') {views} ORDER BY 1",
        Postgres.literal(&qualified(&alteration.table.name)),
    );
    let (mut stand_ins, mut with) = (Vec::<StandIn>::new(), Vec::new());
    for row in client.query(&sql).await? {
        let Ok([Some(place), Some(name), Some(bare), query]) = <[_; 4]>::try_from(row) else { continue };
        let query = query.unwrap_or_else(|| format!("SELECT {}", columns.join(", ")));
        let query = stand_ins.iter().fold(query, |query, stand_in| stand_in.put_into(&query));
        let stand_in = StandIn { name, bare, own_name: format!("_sqlload_{place}") };
        with.push(format!("{} AS ({query})", stand_in.own_name));
        let parsed = client.driver.prepare(&format!("WITH {} SELECT", with.join(", "))).await;
        match parsed.map_err(|cause| (cause.as_db_error().map(|said| said.message().to_owned()), client.error(cause))) {
            Ok(_) => stand_ins.push(stand_in),
            // A role that only plans may not see into every schema.
            Err((_, Error { kind: ErrorKind::Permission, .. })) => break,
            Err((Some(said), error)) if !error.is_retryable() => {
                return Ok(Some(format!("the view {} would break ({said})", stand_in.name)));
            }
            Err((_, error)) => return Err(error),
        }
    }
    Ok(None)
}

struct StandIn {
    /// With and without its schema, as the server prints it.
    name: String,
    bare: String,
    own_name: String,
}

impl StandIn {
    /// The server prints a relation after a space or a bracket, keywords in upper case, and an alias with no `AS`.
    fn put_into(&self, query: &str) -> String {
        let (mut done, mut end) = (String::new(), 0);
        for (start, _) in query.match_indices(&self.name) {
            let rest = &query[start + self.name.len()..];
            if query[..start].ends_with([' ', '(']) && rest.chars().next().is_none_or(|c| " \n,)".contains(c)) {
                let has_alias = rest
                    .strip_prefix(' ')
                    .is_some_and(|next| next.starts_with(|c: char| c.is_ascii_lowercase() || "_\"".contains(c)));
                done += &format!("{}{} {}", &query[end..start], self.own_name, if has_alias { "" } else { &self.bare });
                end = start + self.name.len();
            }
        }
        done + &query[end..]
    }
}
