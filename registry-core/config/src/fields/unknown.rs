//! Keeps the keys that mcpweave does not interpret, and reports those that look like mistakes.

use serde_json::{Map, Value};

use super::{
    keys::{self, Field},
    members::{Members, flag},
};
use crate::{
    Approval, Endpoint, OpenApi, Severity,
    problem::{Problem, Problems, quoted},
    spelling,
    syntax::Node,
};

const FILTER_FIX: &str = "list their names in `includeTools` or `excludeTools`";

pub(super) fn keep(
    members: &Members<'_>,
    endpoint: Option<&Endpoint>,
    problems: &mut Problems,
) -> Map<String, Value> {
    let mut extra = Map::new();
    if let Some(endpoint) = endpoint {
        for member in members.left_over() {
            let (key, kind) = (quoted(member.key), endpoint.kind());
            let message = format!("{key} has no effect on a {kind} service");
            problems.push(Problem::warning(member.node.offset, message).fix("remove it"));
            extra.insert(member.key.to_owned(), member.node.to_value());
        }
    }
    for (key, node) in &members.unknown {
        if let Some(problem) = suspect(key, node, endpoint.is_some()) {
            problems.push(problem);
        }
        extra.insert((*key).to_owned(), node.to_value());
    }
    extra
}

fn suspect(key: &str, node: &Node, has_endpoint: bool) -> Option<Problem> {
    if key == "headersHelper" {
        let problem = Problem::warning(node.offset, "`headersHelper` is not run");
        return Some(problem.fix("put the headers in `headers`, with `${NAME}` or `${file:path}`"));
    }
    if spelling::same(key, "per_user") && flag(node) == Some(true) {
        let problem = Problem::error(node.offset, "`per_user` is a key of `oauth`");
        return Some(problem.fix(r#"write `"oauth": {"per_user": true}`"#));
    }
    if key == OpenApi::KIND && has_endpoint {
        let problem =
            Problem::warning(node.offset, "`openapi` has no effect beside `url` or `command`");
        return Some(problem.fix("for a REST API, give its address as `base_url`"));
    }
    if keys::find(key).is_some_and(|known| known.key == "tools") {
        let is_rule = |(_, rule): &(String, Node)| {
            rule.is_list() || flag(rule.get("enabled").unwrap_or(rule)) == Some(false)
        };
        return node.members().iter().any(is_rule).then(|| {
            Problem::error(node.offset, "`tools` cannot filter tools as an object").fix(FILTER_FIX)
        });
    }
    let unknown = |severity| {
        Problem::new(severity, node.offset, format!("the key {} is not known", quoted(key)))
    };
    let Some(meant) = keys::nearest(key) else {
        return looks_like_filter(key, node).then(|| {
            unknown(Severity::Error).fix("to filter tools, use `includeTools` or `excludeTools`")
        });
    };
    // Ignoring these keys would serve more than was intended, or start a different program.
    let severity = match meant.field {
        Field::Enabled | Field::Disabled if flag(node).is_none() => return None,
        Field::Enabled | Field::Disabled | Field::Include | Field::Exclude | Field::InheritEnv => {
            Severity::Error
        }
        Field::Args | Field::Env | Field::Headers | Field::Cwd if !node.is_blank() => {
            Severity::Error
        }
        Field::Approve if node.is_list() || node.scalar() == Some(Approval::DESTRUCTIVE) => {
            Severity::Error
        }
        Field::Approver if node.scalar() == Some("operator") => Severity::Error,
        Field::RequireForwarded if flag(node) == Some(true) => Severity::Error,
        // Many ordinary words are one letter away from `rate`.
        Field::Rate if node.scalar().is_none_or(|it| it.parse::<u32>().is_err()) => return None,
        // The error about the missing endpoint makes the suggestion.
        Field::Command | Field::Url if !has_endpoint => return None,
        Field::Placement | Field::OAuth | Field::Scopes => return None,
        _ => Severity::Warning,
    };
    Some(unknown(severity).fix(format!("did you mean `{}`?", meant.key)))
}

/// Whether the key is some other program's tool filter. Lists of tools to approve are not.
fn looks_like_filter(key: &str, node: &Node) -> bool {
    const FILTER_WORDS: &[&str] = &[
        "allow", "black", "block", "den", "disab", "enab", "exclu", "filter", "hide", "inclu",
        "only", "white",
    ];
    let key = spelling::fold(key);
    let has_any = |words: &[&str]| words.iter().any(|word| key.contains(word));
    let is_about_tools = key.contains("tool")
        || matches!(&*key, "include" | "exclude" | "allowlist" | "denylist" | "blocklist");
    is_about_tools
        && has_any(FILTER_WORDS)
        && !has_any(&["approv", "always", "auto"])
        && (node.is_list() || node.is_map())
        && !node.is_blank()
}
