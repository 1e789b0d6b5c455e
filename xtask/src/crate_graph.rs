//! Who may import whom.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::workspace::{CommandExt, cargo, metadata};

const CORE: &str = "mcpweave-registry-core";
const TRANSPORT: &str = "mcpweave-transport";
const FORGE: &str = "mcpweave-graphql-forge";
const COMPOSITE: &str = "mcpweave-composite";
const STORE: &str = "mcpweave-store-sqlite";
const FIXTURE: &str = "mcpweave-fixture";

/// Each package with the workspace packages that it may import. Any may test with the fixture.
const ALLOWED: &[(&str, &[&str])] = &[
    (CORE, &[]),
    (TRANSPORT, &[CORE]),
    (FORGE, &[CORE]),
    (COMPOSITE, &[CORE]),
    (STORE, &[CORE]),
    ("mcpweave", &[CORE, TRANSPORT, FORGE, COMPOSITE, STORE]),
    (FIXTURE, &[]),
    ("mcpweave-bench", &[FIXTURE]),
    ("mcpweave-soak", &[FIXTURE]),
    ("xtask", &[]),
];

/// Outside crates that one package alone may name.
const CONFINED: &[(&str, &str)] = &[("rmcp", TRANSPORT)];

pub(crate) fn check() -> Result<()> {
    let mut problems: Vec<String> = each(&metadata()?["packages"]).flat_map(violations).collect();
    let tree = format!("tree --package {CORE} --no-default-features --edges normal --prefix none");
    if cargo(&tree).read()?.lines().any(|line| line.starts_with("tokio ")) {
        problems.push(format!("{CORE} needs tokio even without its default features"));
    }
    ensure!(problems.is_empty(), "the crate graph is broken:\n  {}", problems.join("\n  "));
    Ok(())
}

fn violations(package: &Value) -> Vec<String> {
    let name = package["name"].as_str().unwrap_or_default();
    let Some((_, allowed)) = ALLOWED.iter().find(|(known, _)| *known == name) else {
        return vec![format!("{name} has no place in the graph; give it one in {}", file!())];
    };
    let violation = |dependency: &Value| {
        let import = dependency["name"].as_str().unwrap_or_default();
        let is_ours = ALLOWED.iter().any(|(known, _)| *known == import);
        // A package lists itself to turn on a feature for its own tests.
        let is_test_support = dependency["kind"] == "dev" && [FIXTURE, name].contains(&import);
        let crosses_layers = is_ours && !allowed.contains(&import) && !is_test_support;
        let escapes = CONFINED.iter().any(|&(outside, owner)| outside == import && owner != name);
        (crosses_layers || escapes).then(|| format!("{name} must not depend on {import}"))
    };
    each(&package["dependencies"]).filter_map(violation).collect()
}

fn each(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_allowed(package: &str, import: &str, kind: Option<&str>) -> bool {
        let dependencies = [json!({"name": import, "kind": kind})];
        violations(&json!({"name": package, "dependencies": dependencies})).is_empty()
    }

    #[test]
    fn libraries_import_the_core_and_never_one_another() {
        assert!(is_allowed(COMPOSITE, CORE, None));
        assert!(!is_allowed(COMPOSITE, TRANSPORT, None));
        assert!(!is_allowed(COMPOSITE, TRANSPORT, Some("dev")));
        assert!(!is_allowed(CORE, COMPOSITE, None));
    }

    #[test]
    fn only_transport_names_rmcp() {
        assert!(is_allowed(TRANSPORT, "rmcp", None));
        assert!(!is_allowed("mcpweave", "rmcp", None));
        assert!(!is_allowed(FIXTURE, "rmcp", None));
    }

    #[test]
    fn the_fixture_is_for_tests_only() {
        assert!(is_allowed(TRANSPORT, FIXTURE, Some("dev")));
        assert!(!is_allowed(TRANSPORT, FIXTURE, None));
    }

    #[test]
    fn a_new_package_needs_a_place() {
        assert!(!is_allowed("mcpweave-new", "serde", None));
    }
}
