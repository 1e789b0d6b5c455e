//! The keys that only an OpenAPI entry has.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::{
    Context,
    keys::{self, Field, Known},
    members::{Member, Members, flag},
    remote,
};
use crate::{
    OpenApi, OutputFormat, ResultSettings,
    problem::{Problem, Problems, quoted},
    spelling,
    syntax::{Kind, Node},
};

const RESULT_KEYS: [&str; 4] = ["output", "select", "max_bytes", "paginate"];
const OTHER_KEYS: [&str; 7] = [
    "writes",
    "include_tags",
    "exclude_tags",
    "include_paths",
    "exclude_paths",
    "operations",
    "max_reply_bytes",
];

pub(super) fn read(
    spec: &str,
    base_url: Option<Member<'_>>,
    members: &mut Members<'_>,
    context: Context<'_>,
    problems: &mut Problems,
) -> Option<OpenApi> {
    if let Some((_, node)) = members.unknown.iter().find(|(key, _)| ["paths", "info"].contains(key))
    {
        let problem = Problem::error(node.offset, "this is an OpenAPI spec, and not a config");
        return problems.keep(Err(problem.fix("add it with `mcpweave add NAME --openapi FILE`")));
    }
    let mut api = OpenApi::new(spec.trim());
    api.remote = remote::read(base_url, members, context, problems);
    members.unknown.retain(|(key, node)| {
        let known = RESULT_KEYS.into_iter().chain(OTHER_KEYS).chain(["base_url"]);
        let (Cow::Borrowed(node), Some(meant)) = (node, spelling::nearest(key, known)) else {
            return true;
        };
        if keys::nearest(key).is_some_and(|it| it.field != Field::Url)
            && !spelling::same(key, meant)
        {
            return true;
        }
        let outcome = member(key, meant, node).and_then(|member| match member {
            Some(member) => set(&mut api, member),
            None => Ok(()),
        });
        problems.keep(outcome);
        false
    });
    Some(api)
}

/// Returns the member unless it is null. Ignoring a misspelled key could serve more than was meant.
fn member<'n>(
    key: &'n str,
    meant: &'static str,
    node: &'n Node,
) -> Result<Option<Member<'n>>, Problem> {
    if !spelling::same(key, meant) {
        let problem = Problem::error(node.offset, format!("the key {} is not known", quoted(key)));
        return Err(problem.fix(format!("did you mean `{meant}`?")));
    }
    let known = Known { field: Field::OpenApi, key: meant, rank: 0 };
    Ok((!matches!(node.kind, Kind::Null)).then_some(Member { known, key, node }))
}

fn set(api: &mut OpenApi, member: Member<'_>) -> Result<(), Problem> {
    match member.known.key {
        "writes" => api.writes = member.flag()?,
        "include_tags" => api.tags.include = Some(member.texts()?),
        "exclude_tags" => api.tags.exclude = member.texts()?,
        "include_paths" => api.paths.include = Some(member.texts()?),
        "exclude_paths" => api.paths.exclude = member.texts()?,
        "max_reply_bytes" => api.max_reply_bytes = Some(count(member)?),
        "operations" if !member.node.is_list() => {
            let fix = r#"write `[{"tool": "list*", "paginate": true}]`"#;
            return Err(member.error("must be a list").fix(fix));
        }
        "operations" => {
            api.operations = member.node.items().iter().map(rule).collect::<Result<_, _>>()?
        }
        _ => set_result(&mut api.results, member)?,
    }
    Ok(())
}

fn rule(node: &Node) -> Result<(String, ResultSettings), Problem> {
    let no_tool = || Problem::error(node.offset, "an item of `operations` has no `tool`");
    let (tool, mut settings) =
        (node.scalar_at("tool").ok_or_else(no_tool)?, ResultSettings::default());
    for (key, value) in node.members().iter().filter(|(key, _)| key != "tool") {
        let meant = spelling::nearest(key, RESULT_KEYS).ok_or_else(|| {
            let problem =
                Problem::error(value.offset, format!("the key {} is not known", quoted(key)));
            problem.fix(format!("use `{}`", RESULT_KEYS.join("`, `")))
        })?;
        member(key, meant, value)?.map_or(Ok(()), |member| set_result(&mut settings, member))?;
    }
    Ok((tool.to_owned(), settings))
}

fn set_result(settings: &mut ResultSettings, member: Member<'_>) -> Result<(), Problem> {
    match member.known.key {
        "output" => {
            let format = serde_json::from_value(member.text()?.to_lowercase().into());
            let unknown = |_| member.error("must be `raw`, `json`, `toon` or `auto`");
            settings.output = Some(format.map_err(unknown)?);
        }
        "select" => {
            let keys = member.text()?.split('.').map(str::trim).filter(|key| !key.is_empty());
            settings.select = Some(keys.map(Into::into).collect());
        }
        "max_bytes" => settings.max_bytes = Some(count(member)?),
        _ => {
            let switched =
                flag(member.node).map(|is_on| u64::from(is_on) * ResultSettings::USUAL_PAGES);
            let pages = count(member).ok().or(switched);
            let invalid = || member.error("must be the most pages to fetch, or `true` for 10");
            settings.paginate = Some(pages.ok_or_else(invalid)?);
        }
    }
    Ok(())
}

fn count<T: std::str::FromStr>(member: Member<'_>) -> Result<T, Problem> {
    member.text()?.trim().parse().map_err(|_| member.error("must be a whole number"))
}

/// Returns the JSON Schema of each key, for editors.
pub(super) fn json_schemas() -> Map<String, Value> {
    let typed =
        |types: Value, description: &str| json!({"type": types, "description": description});
    let list = |description: &str| json!({"type": "array", "items": {"type": "string"}, "description": description});
    let mut results = json!({
        "output": {"enum": OutputFormat::ALL, "description": "The format of a REST API's JSON results"},
        "select": typed(json!("string"), "A dotted path to the only part of a result that is returned"),
        "max_bytes": typed(json!("integer"), "The size above which a result is truncated"),
        "paginate": typed(json!(["boolean", "integer"]), "The most pages to fetch by `Link`, or `true` for 10"),
    });
    let mut all = results.as_object().cloned().unwrap_or_default();
    results["tool"] = typed(json!("string"), "A tool's name; `*` and `?` are wildcards");
    let rule = json!({"type": "object", "properties": results, "required": ["tool"], "additionalProperties": false});
    let others = json!({
        "openapi": typed(json!("string"), "The file or URL of an OpenAPI spec, in place of `command` or `url`"),
        "writes": typed(json!("boolean"), "Whether operations other than GET and HEAD are served"),
        "include_tags": list("Serve only the operations with one of these tags"),
        "exclude_tags": list("Never serve the operations with one of these tags"),
        "include_paths": list("Serve only these paths; `*` and `?` are wildcards"),
        "exclude_paths": list("Never serve these paths; `*` and `?` are wildcards"),
        "operations": {"type": "array", "items": rule, "description": "Settings for the results of some tools"},
        "max_reply_bytes": typed(json!("integer"), "The size limit for a reply, and for all the pages of a call"),
    });
    all.extend(others.as_object().cloned().unwrap_or_default());
    all
}
