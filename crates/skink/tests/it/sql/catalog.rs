//! The catalog and the settings.

use mongodb::bson::doc;

use super::{ask, connect, connect_with, start};

#[test]
fn the_catalog_describes_tables_collections_views_and_indexes() {
    let server = start("");
    let mut client = connect(&server);
    ask(&mut client, "create table t (id int primary key, name varchar(9) not null, price numeric(7, 2) default 1)");
    for command in [
        doc! { "insert": "Pets", "documents": [{ "_id": 1, "tags": ["a"], "owner": { "city": "Oslo" } }] },
        doc! { "createIndexes": "Pets", "indexes": [{ "name": "by_city", "key": { "owner.city": -1, "tags": 1 } }] },
        doc! { "create": "v", "viewOn": "Pets", "pipeline": [{ "$project": { "tags": 1 } }] },
    ] {
        server.database().run_command(command).run().unwrap();
    }
    for (query, answer) in [
        ("select relname, relkind from pg_class order by 2, 1", "_id_|i; by_city|i; t_pkey|i; Pets|r; t|r; v|v"),
        ("select table_name from information_schema.tables where table_type = 'VIEW'", "v"),
        (
            "select attname, format_type(atttypid, atttypmod), attnotnull, pg_get_expr(adbin, adrelid) from pg_attribute
             left join pg_attrdef on adrelid = attrelid and adnum = attnum where attrelid = 't'::regclass order by attnum",
            "id|integer|t|NULL; name|character varying(9)|t|NULL; price|numeric(7,2)|f|1",
        ),
        ("select column_name, data_type from information_schema.columns where table_name = 'v'", "_id|bigint; tags|jsonb"),
        ("select conrelid::regclass, pg_get_constraintdef(oid) from pg_constraint", "\"Pets\"|PRIMARY KEY (_id); t|PRIMARY KEY (id)"),
        ("select pg_get_indexdef('by_city'::regclass)", "CREATE INDEX by_city ON public.\"Pets\" USING btree (owner.city DESC, tags)"),
        // As JDBC takes an index's keys apart.
        (
            "select (keys).x, n from (select information_schema._pg_expandarray(i.indkey) as keys,
             (information_schema._pg_expandarray(i.indkey)).n from pg_index i where not i.indisunique) k",
            "0|1; 2|2",
        ),
        // As psql looks for a name.
        (
            "select c.relname from pg_catalog.pg_class c where c.relname operator(pg_catalog.~) '^(t)$'
             collate pg_catalog.default and pg_catalog.pg_table_is_visible(c.oid)",
            "t",
        ),
        ("select 'nothing'::regclass", "42P01"),
        ("select count(pg_catalog.pg_trigger.oid) from pg_catalog.pg_trigger", "0"),
    ] {
        assert_eq!(ask(&mut client, query), answer, "{query}");
    }
}

#[test]
fn a_setting_is_honoured_or_refused() {
    let server = start("");
    let mut client = connect_with(&server, "user=u application_name=first").unwrap();
    for (query, answer) in [
        ("set application_name to second; show application_name", "second"),
        ("reset application_name; select current_setting('application_name')", "first"),
        ("set statement_timeout = '2min'; show statement_timeout", "120000ms"),
        ("reset all; show statement_timeout", "0"),
        ("set statement_timeout = 'soon'", "22023"),
        ("set time zone 'UTC'; show timezone", "UTC"),
        ("set time zone 'Europe/Oslo'", "22023"),
        ("set search_path = other", "22023"),
        ("set search_path = other, public; show transaction isolation level", "repeatable read"),
        ("set default_transaction_isolation = serializable", "22023"),
        ("set server_version = '9'", "55P02"),
        ("set work_mem = '1GB'", "42704"),
    ] {
        assert_eq!(ask(&mut client, query), answer, "{query}");
    }
}
