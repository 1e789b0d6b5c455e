//! The table of keys, as a JSON Schema for editors.

use serde_json::{Map, Value, json};

use super::keys::{self, Field};
use crate::Entry;

impl Entry {
    /// The JSON Schema (draft 7) of an entry. It allows other keys, since clients have their own.
    pub fn json_schema() -> Value {
        let mut properties = Map::new();
        for known in keys::all() {
            let Some((mut schema, description)) = describe(known.field) else { continue };
            schema["description"] = description.into();
            properties.insert(snake_case(known.key), schema.clone());
            properties.insert(known.key.into(), schema);
        }
        properties.extend(super::openapi::json_schemas());
        json!({"type": "object", "properties": properties})
    }
}

fn snake_case(key: &str) -> String {
    let words = key.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
    words.collect::<String>().to_lowercase()
}

fn describe(field: Field) -> Option<(Value, &'static str)> {
    let (text, flag) = (json!({"type": "string"}), json!({"type": "boolean"}));
    let scalar = json!({"type": ["string", "number", "boolean"]});
    let list = json!({"type": "array", "items": scalar});
    let map = json!({"type": "object", "additionalProperties": scalar});
    let time = json!({"type": ["number", "string"]});
    Some(match field {
        Field::Command => (json!({"type": ["string", "array", "object"]}), "The program"),
        Field::Args => (list, "The program's arguments"),
        Field::Env => (map, "The program's variables"),
        Field::EnvFile => (text, "A dotenv file with further variables"),
        Field::EnvKeys => (list, "Variables that the program needs"),
        Field::EnvVars => (list, "Variables that the program gets even without `inherit_env`"),
        Field::InheritEnv => (
            flag,
            "`false` starts the program from a minimal environment; `true` passes on credentials under `--http` too",
        ),
        Field::Cwd => (text, "The folder in which the program runs"),
        Field::Url => (text, "The address of a remote server"),
        Field::Headers => (map, "Sent with each request"),
        Field::EnvHeaders => (map, "Headers, each with the variable that holds its value"),
        Field::ForwardHeaders => (list, "The caller's headers that go on to the service"),
        Field::RequireForwarded => (flag, "Refuse a call that lacks one of the `forward_headers`"),
        Field::Approve => (
            json!({"anyOf": [list, {"const": "destructive"}]}),
            "The tools whose calls wait for a person; `*` and `?` are wildcards",
        ),
        Field::Approver => (json!({"enum": ["caller", "operator"]}), "Who approves those calls"),
        Field::Rate => (json!({"type": "integer", "minimum": 1}), "The most calls in a minute"),
        Field::OAuth => (json!({}), "An OAuth client: `client_id`, `client_secret`, `scopes`"),
        Field::Scopes => (json!({}), "The OAuth scopes to ask for"),
        Field::TokenCommand => (text, "A shell command that prints a bearer token"),
        Field::BearerToken => (text, "A bearer token"),
        Field::BearerVariable => (text, "The variable that holds a bearer token"),
        Field::CaFile => (text, "A PEM file of further certificate authorities to trust"),
        Field::ClientCert => (text, "A PEM file with the certificate to present"),
        Field::ClientKey => (text, "A PEM file with that certificate's private key"),
        Field::Transport => (
            json!({"type": ["string", "object"], "examples": ["stdio", "streamable-http", "sse"]}),
            "By default it is inferred",
        ),
        Field::Enabled => (flag, "Whether the service may run"),
        Field::Disabled => (flag, "Whether the service is switched off"),
        Field::Lazy => (flag, "`true` stops it when idle; `false` starts it at once"),
        Field::Isolation => (json!({"enum": ["shared", "per-client"]}), "Who shares its process"),
        Field::Era => (json!({"enum": ["auto", "legacy"]}), "`legacy` is MCP up to 2025-11-25"),
        Field::Description => (text, "What the service is for"),
        Field::Include => (list, "Serve only these tools; `*` and `?` are wildcards"),
        Field::Exclude => (list, "Never serve these tools; `*` and `?` are wildcards"),
        Field::Denied => (list, "Serve these tools only under `serve --service`"),
        Field::Timeout => (json!({"type": ["number", "string", "object"]}), "Such as `30s`"),
        Field::StartTimeout => (time, "How long the start may take"),
        Field::CallTimeout => (time, "How long a call may go without a result or progress"),
        Field::IdleTimeout => (time, "How long a lazy or pooled server outlives its last use"),
        Field::BareVariables => (flag, "Whether `$NAME` is a variable anywhere in a value"),
        Field::BaseDir => (text, "The folder that relative paths start from"),
        Field::VariableSyntax => (text, "Expand variables only as this client does"),
        Field::FollowSession => (flag, "Run in the folder of the session, not in `base_dir`"),
        Field::OpenApi | Field::Placement => return None,
    })
}
