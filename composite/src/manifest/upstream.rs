//! One entry of a manifest's `upstreams`.

use std::path::Path;

use mcpweave_registry_core::config::{
    Diagnostic, Endpoint, Entry, Findings, Reader, RemoteTransport, closest,
};
use serde_json::{Map, Value, json};

/// The database columns that fd-daas prints with an upstream's settings. They are ignored.
const ROW_KEYS: [&str; 3] = ["id", "composite_id", "created_at"];

#[derive(Clone, PartialEq)]
pub(crate) struct Upstream {
    pub(crate) key: String,
    pub(crate) target: Target,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Target {
    Service(String),
    Inline(Box<Entry>),
}

impl Upstream {
    /// Creates an upstream for a registered service, keyed by the service's name.
    pub(crate) fn of_service(name: &str) -> Self {
        Self { key: name.to_owned(), target: Target::Service(name.to_owned()) }
    }

    pub(super) fn read(path: &str, reader: &Reader, findings: &mut Findings<'_>) -> Option<Self> {
        let mut fields: Map<String, Value> = findings.decode(path)?;
        fields.retain(|key, value| {
            let is_empty =
                matches!(key.as_str(), "args" | "env") && [json!([]), json!({})].contains(value);
            !(value.is_null() || is_empty || ROW_KEYS.contains(&key.as_str()))
        });
        if fields.shift_remove("key").is_none() {
            findings.error(path, "an upstream has no `key`");
            return None;
        }
        let key: String = findings.decode(&format!("{path}/key"))?;
        if fields.shift_remove("service").is_some() {
            if let Some(other) = fields.keys().next() {
                let problem = Diagnostic::error(format!("`{other}` does not go with `service`"));
                findings.add(path, problem.with_fix("a registered service has its own settings"));
            }
            let service = findings.decode(&format!("{path}/service"))?;
            return Some(Self { key, target: Target::Service(service) });
        }
        if fields.get("transport").is_some_and(|transport| transport == "graphql")
            && let Some(folder) = fields.shift_remove("path")
        {
            fields.entry("graphql").or_insert(folder);
        }
        let entry = inline(&key, fields, reader, |found| findings.add(path, found))?;
        Some(Self { key, target: Target::Inline(entry.into()) })
    }

    pub(crate) fn to_value(&self, masked: bool) -> Value {
        let entry = match &self.target {
            Target::Service(service) => return json!({"key": self.key, "service": service}),
            Target::Inline(entry) => entry,
        };
        let mut value = json!({"key": self.key});
        let transport = match &entry.endpoint {
            Endpoint::Local(_) => Some("stdio"),
            Endpoint::Remote(remote) => remote
                .transport
                .map(|stated| if stated == RemoteTransport::Sse { "sse" } else { "http" }),
            other => Some(other.kind()),
        };
        if let Some(transport) = transport {
            value["transport"] = transport.into();
        }
        let settings = if masked { entry.to_masked_value() } else { entry.to_value() };
        for (key, setting) in settings.as_object().into_iter().flatten() {
            if key != "transport" {
                value[key] = setting.clone();
            }
        }
        value
    }
}

/// Parses an inline upstream. Unknown keys are errors here, unlike in a client's config.
fn inline(
    key: &str,
    fields: Map<String, Value>,
    reader: &Reader,
    mut report: impl FnMut(Diagnostic),
) -> Option<Entry> {
    const USUAL_KEYS: [&str; 10] = [
        "service",
        "transport",
        "url",
        "headers",
        "command",
        "args",
        "env",
        "cwd",
        "graphql",
        "openapi",
    ];
    let misspelled_service =
        fields.keys().find(|key| closest(key, ["service"]).is_some() || *key == "server");
    if let Some(typed) = misspelled_service {
        report(unknown_key(typed).with_fix("did you mean `service`?"));
        return None;
    }
    let mut reading = reader.read_entry(key, &fields.into());
    let entry = reading.services.pop().map(|service| service.entry);
    for unknown in entry.iter().flat_map(|entry| entry.extra.keys()) {
        let quoted = format!("`{unknown}`");
        let existing = reading.diagnostics.iter().position(|found| found.message.contains(&quoted));
        let usual = format!("the usual ones are `{}`", USUAL_KEYS.join("`, `"));
        report(match existing.map(|index| reading.diagnostics.remove(index)) {
            Some(existing) => {
                Diagnostic::error(existing.message).with_fix(existing.fix.unwrap_or(usual))
            }
            None if USUAL_KEYS.contains(&unknown.as_str()) => {
                Diagnostic::error(format!("{quoted} has no effect here")).with_fix("remove it")
            }
            None => unknown_key(unknown).with_fix(usual),
        });
    }
    reading.diagnostics.into_iter().for_each(report);
    entry
}

fn unknown_key(key: &str) -> Diagnostic {
    Diagnostic::error(format!("the key `{}` is not known", key.escape_debug()))
}

/// Checks whether two entries reach the same server with the same credentials. The transport is
/// ignored, and the folder matters only to a command that names a file in it.
pub(crate) fn same_server(a: &Entry, b: &Entry) -> bool {
    let uses_its_folder = |entry: &Entry| match (&entry.endpoint, &entry.base_dir) {
        (Endpoint::Local(local), Some(folder))
            if local.cwd.is_none() && local.env_file.is_none() =>
        {
            let mut paths = local.args.iter().chain([&local.command]).map(Path::new);
            paths.any(|path| path.is_relative() && folder.join(path).exists())
        }
        (_, folder) => folder.is_some(),
    };
    let is_same_endpoint = match (&a.endpoint, &b.endpoint) {
        (Endpoint::Remote(a), Endpoint::Remote(b)) => {
            a.url.trim_end_matches('/') == b.url.trim_end_matches('/') && a.headers == b.headers
        }
        (a, b) => a == b,
    };
    is_same_endpoint && (a.base_dir == b.base_dir || !uses_its_folder(a) && !uses_its_folder(b))
}
