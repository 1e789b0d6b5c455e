//! Checks a manifest on its own, independently of anything stored or running.

use std::collections::HashSet;

use mcpweave_registry_core::{
    config::{Diagnostic, Findings, check_name},
    routing::served_name,
};
use mcpweave_workflow::model::Workflow;

use super::{
    Manifest, Rule,
    reserved::{CALL_TOOL, MANAGEMENT_TOOLS, SEARCH_TOOLS},
};

pub(super) fn all(manifest: &Manifest, findings: &mut Findings<'_>) {
    name(&manifest.name, "name", findings);
    let mut keys = HashSet::new();
    for (index, key) in manifest.keys().enumerate() {
        let path = format!("upstreams/{index}/key");
        name(key, &path, findings);
        if !keys.insert(key) {
            findings.error(&path, format!("two upstreams have the key `{key}`"));
        }
    }
    for (list, rules) in manifest.rule_lists() {
        for (index, rule) in rules.iter().enumerate() {
            if !findings.is_full() {
                check_rule(rule, &keys, &format!("{list}/{index}"), findings);
            }
        }
    }
    for (index, chain) in manifest.chains.iter().enumerate() {
        let path = format!("chains/{index}");
        name(&chain.name, &path, findings);
        if let Err(problem) = Workflow::of_chain(chain) {
            findings.add(&path, problem);
        }
    }

    let own = |list, (index, name)| (format!("{list}/{index}"), served_name(None, name));
    let workflows = manifest.workflows.iter().map(String::as_str).enumerate();
    let chains = manifest.chains.iter().map(|chain| chain.name.as_str()).enumerate();
    let tools = named("tools", &manifest.tools)
        .chain(workflows.map(|workflow| own("workflows", workflow)))
        .chain(chains.map(|chain| own("chains", chain)));
    let is_of_search = |name: &str| manifest.search && [SEARCH_TOOLS, CALL_TOOL].contains(&name);
    distinct(tools, |name| MANAGEMENT_TOOLS.contains(&name) || is_of_search(name), findings);
    distinct(named("prompts", &manifest.prompts), |_| false, findings);
}

fn name(name: &str, path: &str, findings: &mut Findings<'_>) {
    if let Err(problem) = check_name(name) {
        findings.add(path, problem);
    }
}

fn check_rule(rule: &Rule, keys: &HashSet<&str>, path: &str, findings: &mut Findings<'_>) {
    let mut report = |field, problem| findings.add(&format!("{path}/{field}"), problem);
    if !keys.contains(rule.upstream.as_str()) {
        let problem = Diagnostic::error(format!("no upstream has the key `{}`", rule.upstream));
        report("upstream", problem.suggesting(&rule.upstream, keys.iter().copied()));
    }
    if rule.pattern.is_empty() {
        report("tool", Diagnostic::error("the name is empty").with_fix("`*` selects all"));
    }
    if !rule.exclude.is_empty() && !rule.is_glob() {
        report("exclude", Diagnostic::error("`exclude` goes with a glob, such as `*`"));
    }
    match &rule.alias {
        Some(_) if rule.is_glob() => {
            let problem = Diagnostic::error("a glob cannot have an `alias`");
            report("alias", problem.with_fix("give the tool an entry of its own"));
        }
        Some(alias) if served_name(None, alias) != *alias => {
            let problem = Diagnostic::error(format!("`{alias}` is not a name that clients accept"));
            report("alias", problem.with_fix("use up to 64 ASCII letters, digits, `_` and `-`"));
        }
        _ => {}
    }
    if rule.arguments.values().any(|value| value.to_string().contains("${")) {
        let problem = Diagnostic::warning("`${…}` in a fixed argument is sent as it stands");
        report("arguments", problem.with_fix("only an upstream's settings take variables"));
    }
    if rule.select.as_ref().is_some_and(|path| {
        path.split('.').any(|key| key.trim().is_empty() || key.contains(['[', '*']))
    }) {
        let problem = Diagnostic::error("`select` is not a valid path");
        report("select", problem.with_fix("write keys with dots between them; a list is passed through by itself, as in `items.title`"));
    }
    const HINTS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];
    for (key, value) in &rule.annotations {
        let known = HINTS.into_iter().chain(["title"]);
        let problem = match key.as_str() {
            "title" if !value.is_string() => Diagnostic::error("`title` must be text"),
            hint if HINTS.contains(&hint) && !value.is_boolean() => {
                Diagnostic::error(format!("`{hint}` must be true or false"))
            }
            key if known.clone().any(|known| known == key) => continue,
            // MCP allows custom annotations, so only a likely typo is an error.
            _ => match Diagnostic::error(format!("the annotation `{key}` is not known"))
                .suggesting(&format!("{}Hint", key.trim_end_matches("Hint")), HINTS)
                .suggesting(key, known)
            {
                typo if typo.fix.is_some() => typo,
                _ => continue,
            },
        };
        report("annotations", problem);
    }
}

/// Returns the path and served name of each rule that is not a glob.
fn named<'m>(list: &'m str, rules: &'m [Rule]) -> impl Iterator<Item = (String, String)> + 'm {
    let exact = rules.iter().enumerate().filter(|(_, rule)| !rule.is_glob());
    exact.map(move |(index, rule)| (format!("{list}/{index}"), rule.served_name(&rule.pattern)))
}

fn distinct(
    names: impl Iterator<Item = (String, String)>,
    is_reserved: impl Fn(&str) -> bool,
    findings: &mut Findings<'_>,
) {
    let mut seen = HashSet::new();
    for (path, name) in names {
        let message = match seen.insert(name.clone()) {
            false => format!("`{name}` would be served twice"),
            true if is_reserved(&name) => {
                format!("`{name}` is the name of a search or management tool")
            }
            true => continue,
        };
        findings.add(&path, Diagnostic::error(message).with_fix("remove it, or use an `alias`"));
    }
}
