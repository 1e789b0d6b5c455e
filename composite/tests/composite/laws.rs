//! What holds for any manifest.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use mcpweave_composite::curate;
use mcpweave_registry_core::{CallError, Provider};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    server::{Servers, TOOLS},
    support::Client,
};

/// With these, `a` + `delete_all` and `a_delete` + `all` would get one name.
const KEYS: [&str; 3] = ["a", "b", "a_delete"];
const ALIASES: [&str; 4] = ["x", "y", "a_echo", "b_text"];

#[derive(Debug, Clone)]
struct Rule {
    key: &'static str,
    /// A name, or with a star at its end a prefix.
    pattern: &'static str,
    excluded: Option<&'static str>,
    alias: Option<&'static str>,
}

fn rule() -> impl Strategy<Value = Rule> {
    let patterns = [&TOOLS[..], &["*", "delete_*", "f*", "missing", "all"]].concat();
    let extras =
        (prop::option::of(select(&TOOLS[..])), prop::option::weighted(0.3, select(&ALIASES[..])));
    (select(&KEYS[..]), select(patterns), extras).prop_map(|(key, pattern, (excluded, alias))| {
        let is_glob = pattern.ends_with('*');
        Rule {
            key,
            pattern,
            excluded: excluded.filter(|_| is_glob),
            alias: alias.filter(|_| !is_glob),
        }
    })
}

/// By served name, the tools that the rules give it to.
fn meant(rules: &[Rule]) -> HashMap<String, Vec<String>> {
    let mut meant = HashMap::<_, Vec<_>>::new();
    for (key, tool) in KEYS.into_iter().flat_map(|key| TOOLS.map(|tool| (key, tool))) {
        let own = || rules.iter().filter(|rule| rule.key == key);
        let mut aliases: Vec<_> =
            own().filter(|it| it.pattern == tool).map(|it| it.alias).collect();
        let globbed = |rule: &Rule| {
            rule.pattern.strip_suffix('*').is_some_and(|it| tool.starts_with(it))
                && rule.excluded != Some(tool)
        };
        if aliases.is_empty() && own().any(globbed) {
            aliases.push(None);
        }
        for alias in aliases {
            let name = alias.map_or(format!("{key}_{tool}"), str::to_owned);
            meant.entry(name).or_default().push(format!("{key}.{tool}"));
        }
    }
    meant
}

async fn check(rules: Vec<Rule>) {
    let servers = Servers::default();
    let provider = |key: &str| (key.to_owned(), Arc::new(servers.server(key)) as Arc<dyn Provider>);
    let entry = |it: &Rule| json!({"upstream": it.key, "tool": it.pattern, "alias": it.alias, "exclude": it.excluded.as_slice()});
    let manifest = json!({
        "name": "c",
        "upstreams": KEYS.map(|key| json!({"key": key, "service": key})),
        "tools": rules.iter().map(entry).collect::<Value>(),
    });
    let client = match curate(manifest, &KEYS.map(provider).into(), &Default::default()) {
        Ok(surface) => Client(surface),
        Err(error) => return assert!(error.to_string().contains("served twice"), "{error}"),
    };
    let (listed, meant) = (client.tools().await, meant(&rules));
    let unambiguous = meant.iter().filter(|(_, tools)| tools.len() == 1).map(|(name, _)| name);
    assert_eq!(listed.iter().collect::<BTreeSet<_>>(), unambiguous.collect());

    let prefixed = KEYS.into_iter().flat_map(|key| TOOLS.map(|tool| format!("{key}_{tool}")));
    let others = [&TOOLS[..], &ALIASES, &["a_missing", "a_*", "A_ECHO", ""]].concat();
    for name in prefixed.chain(others.into_iter().map(String::from)) {
        let before = servers.calls().len();
        let outcome = client.try_call(&name, json!({})).await;
        if listed.contains(&name) {
            assert_eq!(servers.calls()[before..], meant[&name], "{name}");
        } else {
            assert!(matches!(outcome, Err(CallError::NotFound { .. })), "{name}: {outcome:?}");
            assert_eq!(servers.calls().len(), before, "{name}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn exactly_the_listed_tools_are_callable(rules in prop::collection::vec(rule(), 0..7)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(check(rules));
    }
}
