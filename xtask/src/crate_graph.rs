//! Who may import whom.

use anyhow::{Result, ensure};
use cargo_metadata::DependencyKind;

use crate::workspace::{CommandExt, cargo, metadata};

const CORE: &str = "mcpweave-registry-core";
const TRANSPORT: &str = "mcpweave-transport";
const FORGE: &str = "mcpweave-graphql-forge";
const OPENAPI: &str = "mcpweave-openapi-forge";
const FORGE_COMMON: &str = "mcpweave-forge-common";
const SHAPING: &str = "mcpweave-shaping";
const COMPOSITE: &str = "mcpweave-composite";
const STORE: &str = "mcpweave-store-sqlite";
const POSTGRES: &str = "mcpweave-store-postgres";
const CONFIG: &str = "mcpweave-config";
const CLIENTS: &str = "mcpweave-clients";
const JSON: &str = "mcpweave-json";
const MENDING: &str = "mcpweave-mending";
const PROVIDER: &str = "mcpweave-provider";
const FILE_WATCH: &str = "mcpweave-file-watch";
const AUTH: &str = "mcpweave-auth";
const HTTP_CLIENT: &str = "mcpweave-http-client";
const JSONRPC: &str = "mcpweave-jsonrpc";
const POOL: &str = "mcpweave-pool";
const PROCESS: &str = "mcpweave-process";
const REPLICAS: &str = "mcpweave-replicas";
const SEARCH: &str = "mcpweave-search";
const WORKFLOW: &str = "mcpweave-workflow";
const AUDIT: &str = "mcpweave-audit";
const SECRETS: &str = "mcpweave-secrets";
const ADMIN: &str = "mcpweave-admin";
const FIXTURE: &str = "mcpweave-fixture";

/// Each package with the workspace packages that it may import. Any may test with the fixture.
const ALLOWED: &[(&str, &[&str])] = &[
    (CONFIG, &[]),
    (JSON, &[]),
    (FILE_WATCH, &[]),
    (MENDING, &[JSON]),
    (CLIENTS, &[CONFIG]),
    (PROVIDER, &[CONFIG, JSON, MENDING]),
    (CORE, &[CLIENTS, CONFIG, JSON, FILE_WATCH, PROVIDER]),
    (HTTP_CLIENT, &[]),
    (JSONRPC, &[JSON]),
    (PROCESS, &[CONFIG]),
    (POOL, &[CONFIG, JSON, JSONRPC, PROCESS, PROVIDER]),
    (AUTH, &[CORE, HTTP_CLIENT]),
    (REPLICAS, &[CORE]),
    (TRANSPORT, &[CORE, AUTH, HTTP_CLIENT, JSONRPC, PROCESS, REPLICAS]),
    (SHAPING, &[JSON, PROVIDER]),
    (FORGE_COMMON, &[CORE, HTTP_CLIENT]),
    (FORGE, &[CORE, FILE_WATCH, FORGE_COMMON, HTTP_CLIENT]),
    (OPENAPI, &[CORE, FILE_WATCH, FORGE_COMMON, HTTP_CLIENT, SHAPING]),
    (SEARCH, &[]),
    (WORKFLOW, &[CORE]),
    (COMPOSITE, &[CORE, FILE_WATCH, SEARCH, SHAPING, WORKFLOW]),
    (STORE, &[CORE]),
    (POSTGRES, &[CORE]),
    (AUDIT, &[CORE]),
    (SECRETS, &[CORE]),
    (ADMIN, &[CORE, TRANSPORT, POOL, COMPOSITE, AUDIT, SECRETS]),
    (
        "mcpweave",
        &[CORE, TRANSPORT, POOL, FORGE, OPENAPI, COMPOSITE, STORE, POSTGRES, AUDIT, SECRETS, ADMIN],
    ),
    (FIXTURE, &[]),
    ("mcpweave-bench", &[FIXTURE]),
    ("mcpweave-soak", &[FIXTURE]),
    ("xtask", &[]),
];

/// Outside crates that one package alone may name.
const CONFINED: &[(&str, &str)] = &[("rmcp", TRANSPORT)];

pub(crate) fn check() -> Result<()> {
    let mut problems = Vec::new();
    for package in metadata()?.packages {
        let imports = package.dependencies.iter().map(|import| (&*import.name, import.kind));
        problems.extend(violations(&package.name, imports));
    }
    for selection in [format!("{CONFIG} --all-features"), format!("{CORE} --no-default-features")] {
        let tree =
            cargo(&format!("tree --package {selection} --edges normal --prefix none")).read()?;
        if tree.lines().any(|line| line.starts_with("tokio ")) {
            problems.push(format!("{selection} must not need tokio"));
        }
    }
    ensure!(problems.is_empty(), "the crate graph is broken:\n  {}", problems.join("\n  "));
    Ok(())
}

fn violations<'a>(
    name: &str,
    imports: impl IntoIterator<Item = (&'a str, DependencyKind)>,
) -> Vec<String> {
    let Some((_, allowed)) = ALLOWED.iter().find(|(known, _)| *known == name) else {
        return vec![format!("{name} has no place in the graph; give it one in {}", file!())];
    };
    let violation = |(import, kind)| {
        let is_ours = ALLOWED.iter().any(|(known, _)| *known == import);
        // A package lists itself to turn on a feature for its own tests.
        let is_test_support =
            kind == DependencyKind::Development && [FIXTURE, name].contains(&import);
        let crosses_layers = is_ours && !allowed.contains(&import) && !is_test_support;
        let escapes = CONFINED.iter().any(|&(outside, owner)| outside == import && owner != name);
        (crosses_layers || escapes).then(|| format!("{name} must not depend on {import}"))
    };
    imports.into_iter().filter_map(violation).collect()
}

#[cfg(test)]
mod tests {
    use DependencyKind::{Development, Normal};

    use super::*;

    fn is_allowed(package: &str, import: &str, kind: DependencyKind) -> bool {
        violations(package, [(import, kind)]).is_empty()
    }

    #[test]
    fn libraries_import_the_core_and_never_one_another() {
        assert!(is_allowed(COMPOSITE, CORE, Normal));
        assert!(!is_allowed(COMPOSITE, TRANSPORT, Normal));
        assert!(!is_allowed(COMPOSITE, TRANSPORT, Development));
        assert!(!is_allowed(CORE, COMPOSITE, Normal));
    }

    #[test]
    fn only_transport_names_rmcp() {
        assert!(is_allowed(TRANSPORT, "rmcp", Normal));
        assert!(!is_allowed("mcpweave", "rmcp", Normal));
        assert!(!is_allowed(FIXTURE, "rmcp", Normal));
    }

    #[test]
    fn the_fixture_is_for_tests_only() {
        assert!(is_allowed(TRANSPORT, FIXTURE, Development));
        assert!(!is_allowed(TRANSPORT, FIXTURE, Normal));
    }

    #[test]
    fn a_new_package_needs_a_place() {
        assert!(!is_allowed("mcpweave-new", "serde", Normal));
    }
}
