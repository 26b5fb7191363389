//! The tables of `pg_catalog`.

use super::inventory::{Inventory, oid_of};
use super::types::{PgType, TYPES};
use super::{Definition, OWN_ROLE, PUBLIC, Rows, SCHEMAS, array, row};
use crate::Result;
use crate::store::{Action, Store};

const HEAP: u32 = 2;
const BTREE: u32 = 403;

const fn empty(name: &'static str, columns: &'static str) -> Definition {
    Definition { name, columns, constants: "", rows: |_| Ok(Vec::new()) }
}

#[rustfmt::skip]
pub static TABLES: &[Definition] = &[
    Definition {
        name: "pg_am",
        columns: "oid:int amname amtype",
        constants: "",
        rows: |_| Ok(vec![row![HEAP, "heap", "t"], row![BTREE, "btree", "i"]]),
    },
    Definition { name: "pg_attrdef", columns: "adrelid:int adnum:int adbin", constants: "", rows: defaults },
    Definition {
        name: "pg_attribute",
        columns: "attrelid:int attname atttypid:int attlen:int attnum:int atttypmod:int attnotnull:bool atthasdef:bool",
        constants: "attndims=0 attidentity= attgenerated= attisdropped=false attislocal=true attinhcount=0 attcollation=0 \
            attstorage=p attcompression= attstattarget=-1 attacl attoptions attfdwoptions",
        rows: attributes,
    },
    Definition {
        name: "pg_class",
        columns: "oid:int relname relnamespace:int relowner:int relkind relam:int reltuples:float relpages:int relhasindex:bool",
        constants: "reltype=0 reloftype=0 reltablespace=0 reltoastrelid=0 relisshared=false relpersistence=p relchecks=0 \
            relhasrules=false relhastriggers=false relhassubclass=false relrowsecurity=false relforcerowsecurity=false \
            relispopulated=true relreplident=d relispartition=false relacl reloptions relpartbound",
        rows: classes,
    },
    Definition {
        name: "pg_constraint",
        columns: "oid:int conname connamespace:int conrelid:int conindid:int conkey:array",
        constants: "contype=p condeferrable=false condeferred=false convalidated=true contypid=0 conparentid=0 confrelid=0 \
            confupdtype confdeltype confmatchtype confkey conbin",
        rows: constraints,
    },
    Definition {
        name: "pg_database",
        columns: "oid:int datname datdba:int",
        constants: "encoding=6 datlocprovider=c datistemplate=false datallowconn=true datconnlimit=-1 dattablespace=0 \
            datcollate=C datctype=C daticulocale datacl",
        rows: databases,
    },
    Definition {
        name: "pg_index",
        columns: "indexrelid:int indrelid:int indnatts:int indnkeyatts:int indisunique:bool indisprimary:bool indkey:array \
            indoption:array indpred",
        constants: "indnullsnotdistinct=false indisexclusion=false indimmediate=true indisclustered=false indisvalid=true \
            indisready=true indislive=true indisreplident=false indexprs",
        rows: indexes,
    },
    Definition {
        name: "pg_indexes",
        columns: "tablename indexname indexdef",
        constants: "schemaname=public tablespace",
        rows: |store| {
            let all = Inventory::of(store)?.indexes();
            Ok(all.map(|(table, index)| row![table.name(), &*index.name, index.definition(table.name())]).collect())
        },
    },
    Definition {
        name: "pg_namespace",
        columns: "oid:int nspname nspowner:int",
        constants: "nspacl",
        rows: |_| Ok(SCHEMAS.iter().map(|&(oid, name)| row![oid, name, OWN_ROLE]).collect()),
    },
    Definition {
        name: "pg_roles",
        columns: "oid:int rolname",
        constants: "rolsuper=false rolinherit=true rolcreaterole=false rolcreatedb=false rolcanlogin=true rolreplication=false \
            rolbypassrls=false rolconnlimit=-1 rolvaliduntil",
        rows: |store| Ok(vec![row![OWN_ROLE, store.user]]),
    },
    Definition {
        name: "pg_settings",
        columns: "name setting",
        constants: "",
        rows: |store| Ok(store.settings.all().into_iter().map(|(name, value)| row![name, value]).collect()),
    },
    Definition {
        name: "pg_tables",
        columns: "schemaname tablename tableowner hasindexes:bool",
        constants: "tablespace hasrules=false hastriggers=false rowsecurity=false",
        rows: |store| {
            let tables = Inventory::of(store)?.tables.iter().filter(|table| table.view.is_none());
            Ok(tables.map(|table| row!["public", table.name(), store.user, !table.indexes.is_empty()]).collect())
        },
    },
    Definition {
        name: "pg_type",
        columns: "oid:int typname typlen:int typcategory typelem:int typarray:int typinput",
        constants: "typnamespace=11 typowner=10 typtype=b typisdefined=true typdelim=, typrelid=0 typnotnull=false \
            typbasetype=0 typtypmod=-1 typndims=0 typcollation=0 typdefault",
        rows: |_| Ok(TYPES.iter().flat_map(|known| [
            row![known.oid, known.short_name, known.length, known.category, 0, known.array_oid, format!("{}in", known.short_name)],
            row![known.array_oid, format!("_{}", known.short_name), -1, "A", known.oid, 0, "array_in"],
        ]).collect()),
    },
    Definition {
        name: "pg_views",
        columns: "schemaname viewname viewowner definition",
        constants: "",
        rows: |store| {
            let views = Inventory::of(store)?.tables.iter().filter(|table| table.view.is_some());
            Ok(views.map(|view| row!["public", view.name(), store.user, view.view.as_deref()]).collect())
        },
    },
    empty("pg_collation", "oid:int collname collnamespace:int"),
    empty("pg_depend", "classid:int objid:int objsubid:int refclassid:int refobjid:int refobjsubid:int deptype"),
    empty("pg_description", "objoid:int classoid:int objsubid:int description"),
    empty("pg_enum", "oid:int enumtypid:int enumsortorder:float enumlabel"),
    empty("pg_extension", "oid:int extname extnamespace:int extversion"),
    empty("pg_inherits", "inhrelid:int inhparent:int inhseqno:int inhdetachpending:bool"),
    empty("pg_matviews", "schemaname matviewname matviewowner definition"),
    empty("pg_policy", "oid:int polname polrelid:int polcmd polpermissive:bool polroles:array polqual polwithcheck"),
    empty("pg_proc", "oid:int proname pronamespace:int proowner:int prokind prorettype:int proargtypes:array"),
    empty("pg_publication", "oid:int pubname puballtables:bool"),
    empty("pg_publication_namespace", "oid:int pnpubid:int pnnspid:int"),
    empty("pg_publication_rel", "oid:int prpubid:int prrelid:int prqual prattrs:array"),
    empty("pg_range", "rngtypid:int rngsubtype:int rngmultitypid:int"),
    empty("pg_rewrite", "oid:int rulename ev_class:int ev_enabled"),
    empty("pg_sequence", "seqrelid:int seqstart:int seqincrement:int seqmin:int seqmax:int seqcache:int seqcycle:bool"),
    empty("pg_statistic_ext", "oid:int stxrelid:int stxname stxnamespace:int stxstattarget:int stxkind:array"),
    empty("pg_tablespace", "oid:int spcname spcowner:int"),
    empty("pg_trigger", "oid:int tgrelid:int tgname tgenabled tgisinternal:bool tgparentid:int tgconstraint:int"),
];

fn classes(store: &Store<'_>) -> Result<Rows> {
    const PAGE: u64 = 8192;
    let (mut rows, pages) = (Vec::new(), |size: u64| size.div_ceil(PAGE).min(i32::MAX as u64) as u32);
    for table in &Inventory::of(store)?.tables {
        let (kind, method) = if table.view.is_some() { ("v", 0) } else { ("r", HEAP) };
        let (count, has_indexes) = (table.count as f64, !table.indexes.is_empty());
        rows.push(row![table.oid, table.name(), PUBLIC, OWN_ROLE, kind, method, count, pages(table.size), has_indexes]);
        for index in &table.indexes {
            rows.push(row![index.oid, &*index.name, PUBLIC, OWN_ROLE, "i", BTREE, count, pages(index.size), false]);
        }
    }
    Ok(rows)
}

fn attributes(store: &Store<'_>) -> Result<Rows> {
    let mut rows = Vec::new();
    for table in &Inventory::of(store)?.tables {
        let columns = table.attributes(store)?;
        for (place, column) in columns.iter().enumerate() {
            let (kind, modifier) = PgType::describing(&column.target);
            let (name, has_default) = (&*column.name, column.default.is_some());
            rows.push(row![
                table.oid,
                name,
                kind.oid,
                kind.length,
                place + 1,
                modifier,
                column.is_required,
                has_default
            ]);
        }
        for (index, (place, key)) in
            table.indexes.iter().flat_map(|index| std::iter::repeat(index).zip(index.keys.iter().enumerate()))
        {
            let any = crate::datum::cast::Target::Plain(crate::Type::Jsonb);
            let column = columns.iter().find(|column| column.name == key.path);
            let (kind, modifier) = PgType::describing(column.map_or(&any, |column| &column.target));
            rows.push(row![index.oid, &*key.path, kind.oid, kind.length, place + 1, modifier, false, false]);
        }
    }
    Ok(rows)
}

fn defaults(store: &Store<'_>) -> Result<Rows> {
    let mut rows = Vec::new();
    for listed in &Inventory::of(store)?.tables {
        let declared = listed.table.declared.iter().enumerate();
        rows.extend(
            declared.filter_map(|(place, column)| Some(row![listed.oid, place + 1, column.default.as_deref()?])),
        );
    }
    Ok(rows)
}

fn indexes(store: &Store<'_>) -> Result<Rows> {
    let mut rows = Vec::new();
    for (table, index) in Inventory::of(store)?.indexes() {
        let (count, columns) = (index.keys.len(), array(table.key_columns(index, store)?)?);
        let options = array(index.keys.iter().map(|key| i32::from(key.is_descending)))?;
        let filter = index.filter.as_deref();
        rows.push(row![
            index.oid,
            table.oid,
            count,
            count,
            index.is_unique,
            index.is_primary,
            columns,
            options,
            filter
        ]);
    }
    Ok(rows)
}

fn constraints(store: &Store<'_>) -> Result<Rows> {
    let mut rows = Vec::new();
    for (table, index) in Inventory::of(store)?.indexes().filter(|(_, index)| index.is_primary) {
        rows.push(row![
            index.oid,
            &*index.name,
            PUBLIC,
            table.oid,
            index.oid,
            array(table.key_columns(index, store)?)?
        ]);
    }
    Ok(rows)
}

fn databases(store: &Store<'_>) -> Result<Rows> {
    let collections = store.call.db.collections(None)?;
    let mut names: Vec<_> = collections.iter().map(|info| info.namespace.database()).chain([store.database]).collect();
    names.sort_unstable();
    names.dedup();
    names.retain(|&name| name == store.database || store.call.gate.permit(Action::ListCollections, name, None).is_ok());
    Ok(names.into_iter().map(|name| row![oid_of(name), name, OWN_ROLE]).collect())
}
