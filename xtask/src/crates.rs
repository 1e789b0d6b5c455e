//! Each crate by itself. Built together, one crate's features could make up for what another lacks.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::outside;
use crate::workspace::{CommandExt, Published, cargo, published};

/// With no `folders`, of every crate.
pub(crate) fn run(folders: &[String]) -> Result<()> {
    let all = published()?;
    for folder in folders {
        ensure!(all.iter().any(|it| it.folder.ends_with(folder)), "no crate is in `{folder}`");
    }
    let is_chosen = |it: &&Published| {
        folders.is_empty() || folders.iter().any(|folder| it.folder.ends_with(folder))
    };
    let chosen: Vec<_> = all.iter().filter(is_chosen).collect();
    for Published { name, features, .. } in &chosen {
        for flag in feature_flags(features) {
            cargo(&format!("test --package {name} {flag}")).run()?;
        }
    }
    outside::build_against_packages(&all, &chosen)
}

/// The flags for the default, no and all features, less any that would repeat an earlier build.
fn feature_flags(features: &Value) -> Vec<&'static str> {
    let (mut default, mut unseen) = (BTreeSet::new(), vec!["default"]);
    while let Some(name) = unseen.pop() {
        if let Some(implied) = features[name].as_array().filter(|_| default.insert(name)) {
            unseen.extend(implied.iter().filter_map(Value::as_str));
        }
    }
    let count = features.as_object().map_or(0, |all| all.len());
    let others =
        [("--no-default-features", default.len() > 1), ("--all-features", default.len() < count)];
    [""].into_iter().chain(others.iter().filter(|it| it.1).map(|it| it.0)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_distinct_set_of_features_is_built_once() {
        let (none, all) = ("--no-default-features", "--all-features");
        assert_eq!(feature_flags(&json!({})), [""]);
        assert_eq!(feature_flags(&json!({"a": []})), ["", all]);
        assert_eq!(
            feature_flags(&json!({"default": ["a"], "a": ["b", "dep:c"], "b": []})),
            ["", none]
        );
        assert_eq!(feature_flags(&json!({"default": ["a"], "a": [], "b": []})), ["", none, all]);
    }
}
