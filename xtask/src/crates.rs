//! Checks each crate by itself. Built together, one crate's features could make up for what another
//! lacks.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::workspace::{CommandExt, cargo, published, scratch_folder};

pub(crate) fn run() -> Result<()> {
    // In a folder of its own, so that it can run beside other builds.
    let folder = scratch_folder("crates")?;
    for package in published()? {
        for flag in feature_flags(&package.features) {
            let mut check = cargo(&format!("check --quiet --package {} {flag}", package.name));
            check.arg("--target-dir").arg(&folder).run()?;
        }
    }
    Ok(())
}

/// The flags for the default, no and all features, less any that would repeat an earlier build.
fn feature_flags(features: &BTreeMap<String, Vec<String>>) -> Vec<&'static str> {
    let (mut default, mut unseen) = (BTreeSet::new(), vec!["default"]);
    while let Some(name) = unseen.pop() {
        if let Some(implied) = features.get(name).filter(|_| default.insert(name)) {
            unseen.extend(implied.iter().map(String::as_str));
        }
    }
    let count = features.len();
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
        let flags = |features| feature_flags(&serde_json::from_value(features).unwrap());
        let (none, all) = ("--no-default-features", "--all-features");
        assert_eq!(flags(json!({})), [""]);
        assert_eq!(flags(json!({"a": []})), ["", all]);
        assert_eq!(flags(json!({"default": ["a"], "a": ["b", "dep:c"], "b": []})), ["", none]);
        assert_eq!(flags(json!({"default": ["a"], "a": [], "b": []})), ["", none, all]);
    }
}
