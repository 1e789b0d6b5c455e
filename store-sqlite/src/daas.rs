//! Reads the database of fd-daas-mcp, whose older files lack some tables and columns.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use mcpweave_registry_core::routing::served_name;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, types::ValueRef};
use serde_json::{Map, Value, json};

use crate::{Error, ErrorKind, database::run_blocking};

type Row = Map<String, Value>;

/// What an fd-daas database holds, in mcpweave's formats. It has secrets, so it has no `Debug`.
#[derive(Default)]
#[non_exhaustive]
pub struct DaasContent {
    /// The gateway's upstreams, each as a name and a config entry.
    pub services: Vec<(String, Value)>,
    /// The workflows, by name and version.
    pub workflows: Vec<DaasWorkflow>,
    /// The composites, each as a manifest.
    pub composites: Vec<Value>,
    /// The items that could not be converted, each with the reason.
    pub skipped: Vec<String>,
}

/// One version of an fd-daas workflow.
#[non_exhaustive]
pub struct DaasWorkflow {
    /// The workflow's name, which may differ from the name in its manifest.
    pub name: String,
    /// The workflow's version.
    pub version: u32,
    /// The manifest, as text.
    pub manifest: String,
    /// The workflow's description.
    pub description: Option<String>,
    /// Whether the workflow is enabled.
    pub enabled: bool,
}

/// Reads an fd-daas database without modifying it. Relative paths are resolved from its folder.
pub async fn read_daas(path: impl AsRef<Path>) -> Result<DaasContent, Error> {
    let path = path.as_ref().to_owned();
    run_blocking(&path.clone(), move || {
        let file = dunce::canonicalize(&path);
        let file =
            file.map_err(|cause| Error::new(&path, ErrorKind::Access, Some(cause.into())))?;
        let content = open(&file).and_then(|connection| read(&connection, file.parent()));
        match content {
            Ok(Some(content)) => Ok(content),
            Err(cause) if cause.sqlite_error_code() != Some(rusqlite::ErrorCode::NotADatabase) => {
                Err(Error::new(&path, ErrorKind::Access, Some(cause.into())))
            }
            _ => Err(Error::new(&path, ErrorKind::NotDaas, None)),
        }
    })
    .await
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    // Even a reader leaves files beside a WAL database, unless it opens the database as immutable.
    let in_use = ["-wal", "-journal"].iter().any(|suffix| {
        let mut companion = file.as_os_str().to_owned();
        companion.push(suffix);
        Path::new(&companion).exists()
    });
    let name = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let uri = format!("file:{name}?{}", if in_use { "mode=ro" } else { "immutable=1" });
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.execute_batch("BEGIN")?;
    Ok(connection)
}

/// Reads the content, or returns `None` if the database has none of the main fd-daas tables.
fn read(connection: &Connection, folder: Option<&Path>) -> rusqlite::Result<Option<DaasContent>> {
    let mut tables = connection.prepare("SELECT name FROM sqlite_master WHERE type = 'table'")?;
    let tables: HashSet<String> =
        tables.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let main = ["composites", "workflows", "gateway_upstreams", "leader_upstreams"];
    if !main.iter().any(|table| tables.contains(*table)) {
        return Ok(None);
    }
    let table =
        |name: &str| if tables.contains(name) { rows(connection, name) } else { Ok(Vec::new()) };
    let mut reader = Reader { content: DaasContent::default(), folder };
    for row in [table("gateway_upstreams")?, table("leader_upstreams")?].iter().flatten() {
        reader.service(row);
    }
    table("workflows")?.iter().for_each(|row| reader.workflow(row));
    reader.content.workflows.sort_by(|a, b| (&a.name, a.version).cmp(&(&b.name, b.version)));

    let children = [table("upstreams")?, table("composite_tools")?, table("composite_chains")?];
    let mut children = children.map(|rows| {
        let mut by_owner = BTreeMap::<_, Vec<_>>::new();
        for row in rows {
            by_owner.entry(number(&row, "composite_id")).or_default().push(row);
        }
        by_owner
    });
    for composite in table("composites")? {
        let id = number(&composite, "id");
        reader.composite(
            &composite,
            children.each_mut().map(|it| it.remove(&id).unwrap_or_default()),
        );
    }
    let name_keys = [("upstream", "key"), ("tool", "tool_name"), ("chain", "name")];
    for (orphans, (noun, key)) in children.iter().zip(name_keys) {
        for orphan in orphans.values().flatten() {
            reader.skip(format!("the {noun} `{}`: its composite was deleted", text(orphan, key)));
        }
    }
    if tables.contains("workflow_runs") {
        let count = "SELECT count(*), count(*) FILTER (WHERE status = 'paused') FROM workflow_runs";
        if let (runs @ 1.., paused) =
            connection.query_row(count, [], |row| <(u64, u64)>::try_from(row))?
        {
            reader.skip(format!("{runs} runs, {paused} of them paused: runs stay in fd-daas"));
        }
    }
    Ok(Some(reader.content))
}

/// Reads all rows of `table`. NULL columns are omitted, like those that an older file lacks.
fn rows(connection: &Connection, table: &str) -> rusqlite::Result<Vec<Row>> {
    let mut statement = connection.prepare(&format!("SELECT * FROM {table} ORDER BY id"))?;
    let columns: Vec<_> = statement.column_names().map(str::to_owned).collect();
    let rows = statement.query_map([], |row| {
        let field = |(index, column): (usize, &String)| {
            let value = match row.get_ref(index).ok()? {
                ValueRef::Null => return None,
                ValueRef::Integer(number) => json!(number),
                ValueRef::Real(number) => json!(number),
                ValueRef::Text(text) | ValueRef::Blob(text) => json!(String::from_utf8_lossy(text)),
            };
            Some((column.clone(), value))
        };
        Ok(columns.iter().enumerate().filter_map(field).collect())
    })?;
    rows.collect()
}

fn text<'r>(row: &'r Row, column: &str) -> &'r str {
    row.get(column).and_then(Value::as_str).unwrap_or_default()
}

fn number(row: &Row, column: &str) -> Option<i64> {
    row.get(column)?.as_i64()
}

/// Parses a JSON column. An empty column, which fd-daas also writes as `null`, gives `Null`.
fn json_in(row: &Row, column: &str) -> Result<Value, String> {
    match text(row, column).trim() {
        "" => Ok(Value::Null),
        text => serde_json::from_str(text).map_err(|_| format!("its `{column}` is not JSON")),
    }
}

fn is_enabled(row: &Row) -> bool {
    number(row, "enabled") != Some(0)
}

struct Reader<'a> {
    content: DaasContent,
    folder: Option<&'a Path>,
}

impl Reader<'_> {
    fn skip(&mut self, reason: String) {
        self.content.skipped.push(reason);
    }

    /// Converts a row to a config entry. `suffix` ends the names of the JSON columns. fd-daas
    /// treats any transport but `http` as stdio.
    fn entry(&self, row: &Row, suffix: &str) -> Result<Value, String> {
        if text(row, "transport") == "http" {
            return Ok(json!({"transport": "http", "url": text(row, "url")}));
        }
        let mut entry = json!({
            // Use a list, so that the program's name is never split like a command line.
            "command": [text(row, "command")],
            "args": json_in(row, &format!("args{suffix}"))?,
            "env": json_in(row, &format!("env{suffix}"))?,
            "cwd": Some(text(row, "cwd")).filter(|cwd| !cwd.is_empty()),
            "base_dir": self.folder.and_then(Path::to_str),
        });
        entry.as_object_mut().into_iter().for_each(|entry| entry.retain(|_, it| !it.is_null()));
        Ok(entry)
    }

    fn service(&mut self, row: &Row) {
        let name = text(row, "name");
        if self.content.services.iter().any(|(newer, _)| newer == name) {
            return self.skip(format!("the older service `{name}`: there is a newer one"));
        }
        match self.entry(row, "_json") {
            Ok(mut entry) => {
                entry["enabled"] = is_enabled(row).into();
                if let Some(description) = row.get("description") {
                    entry["description"] = description.clone();
                }
                self.content.services.push((name.to_owned(), entry));
            }
            Err(reason) => self.skip(format!("the service `{name}`: {reason}")),
        }
    }

    fn workflow(&mut self, row: &Row) {
        let (name, manifest) = (text(row, "name").to_owned(), text(row, "manifest").to_owned());
        if matches!(manifest.trim(), "" | "null") {
            return self
                .skip(format!("the workflow `{name}`: it is of the old kind, with no manifest"));
        }
        let version = number(row, "version").and_then(|it| u32::try_from(it).ok());
        self.content.workflows.push(DaasWorkflow {
            name,
            version: version.unwrap_or(1),
            manifest,
            description: row.get("description").and_then(Value::as_str).map(str::to_owned),
            enabled: is_enabled(row),
        });
    }

    fn composite(&mut self, row: &Row, [upstreams, tools, chains]: [Vec<Row>; 3]) {
        let name = text(row, "name");
        let mut skipped = Vec::new();
        let mut keep = |what: &str, part: Result<Value, String>| {
            part.map_err(|reason| skipped.push(format!("`{what}` of composite {name}: {reason}")))
                .ok()
        };
        let upstream = |row: &Row| {
            let mut entry = keep(text(row, "key"), self.entry(row, ""))?;
            entry["key"] = text(row, "key").into();
            Some(entry)
        };
        let upstreams: Value = upstreams.iter().filter_map(upstream).collect();
        let tool = |row: &Row| {
            let (name, alias) = (text(row, "tool_name"), text(row, "alias"));
            // fd-daas accepted any alias, since it never used them.
            let legal =
                (alias.is_empty() || served_name(None, alias) == alias).then(|| json!(alias));
            let alias = keep(alias, legal.ok_or(format!("it cannot be the alias of `{name}`")));
            json!({"upstream": text(row, "upstream_key"), "tool": name, "alias": alias})
        };
        let tools: Value = tools.iter().map(tool).collect();
        let chain = |row: &Row| {
            let mut steps = keep(text(row, "name"), json_in(row, "steps"))?;
            // fd-daas ignores any other key.
            for step in steps.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut)
            {
                step.retain(|key, _| matches!(key.as_str(), "upstream" | "tool" | "input"));
            }
            Some(
                json!({"name": text(row, "name"), "description": row.get("description"), "steps": steps}),
            )
        };
        let chains: Value = chains.iter().filter_map(chain).collect();
        self.content.composites.push(json!({
            "name": name,
            "description": row.get("description"),
            "upstreams": upstreams,
            "tools": tools,
            "workflows": keep("workflows", json_in(row, "workflows")),
            "chains": chains,
            "prompt": row.get("prompt"),
        }));
        self.content.skipped.extend(skipped);
    }
}
