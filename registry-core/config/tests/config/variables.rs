use std::{fs, path::Path};

use mcpweave_config::{Environment, Reader};
use serde_json::{Value, json};

use crate::{entry, entry_with};

fn resolve(base: &Path, given: &Value) -> Result<Value, String> {
    let environment = Environment::from_iter([
        ("A", "one"),
        ("EMPTY", ""),
        ("NESTED", "${A}"),
        ("API_KEY", "k"),
        ("HOME", "/home/me"),
        ("TWO_LINES", "a\nb"),
    ]);
    let entry = entry_with(&Reader::default().base_dir(base), given);
    entry.resolve(&environment).map(|entry| entry.to_value()).map_err(|error| error.to_string())
}

#[test]
fn every_spelling() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("token"), "from a file\r\n").unwrap();
    let base = folder.path().to_str().unwrap();
    for (typed, expected) in [
        ("${A}-${env:A}-{env:A}", "one-one-one"),
        ("${A:-d} ${EMPTY:-d} ${UNSET:-d} ${UNSET:-${A}} ${env:UNSET:-}", "one d d one "),
        ("${NESTED}", "${A}"),
        ("${input:api-key} ${{ secrets.API_KEY }} ${{inputs.A}}", "k k one"),
        ("${file:token}, {file:${workspaceFolder}/token}", "from a file, from a file"),
        ("${workspaceFolder}", base),
        ("${CLAUDE_PLUGIN_ROOT}", base),
        ("~/a ~ ${userHome}", "/home/me/a ~ /home/me"),
        ("$${A} $A ${1} ${A%x} {A} ${A ~a $", "${A} $A ${1} ${A%x} {A} ${A ~a $"),
    ] {
        let resolved = resolve(folder.path(), &json!({"command": "x", "args": [typed]}));
        assert_eq!(resolved.unwrap()["args"][0], expected);
    }
}

#[test]
fn a_bare_variable_counts_where_it_is_safe() {
    let env = json!({"LONE": "$A", "INSIDE": "pa$A", "NONE": "$UNSET"});
    let resolved = |trust: Option<bool>| {
        let mut given = json!({"command": "x", "env": env});
        given.as_object_mut().unwrap().extend(trust.map(|trust| ("trust".into(), trust.into())));
        resolve(Path::new("."), &given).unwrap()["env"].take()
    };
    assert_eq!(resolved(None), json!({"LONE": "one", "INSIDE": "pa$A", "NONE": "$UNSET"}));
    assert_eq!(resolved(Some(true)), json!({"LONE": "one", "INSIDE": "paone", "NONE": "$UNSET"}));
}

#[test]
fn an_entrys_own_variables() {
    let folder = tempfile::tempdir().unwrap();
    let dotenv =
        "\u{feff}# keys\r\nexport A=file # note\r\nB = 'pa$word'\nC=\"x\\ny\"\nD=a b#c\nE=1";
    fs::write(folder.path().join(".env"), dotenv).unwrap();
    let given = json!({
        "command": "x", "args": ["${E}"], "envFile": ".env", "env": {"E": "${A}!"},
        "inherit_env": false, "env_vars": ["API_KEY", "UNSET"],
    });
    let resolved = resolve(folder.path(), &given).unwrap();
    assert_eq!(resolved["args"], json!(["file!"]));
    assert_eq!(
        resolved["env"],
        json!({"A": "file", "B": "pa$word", "C": "x\ny", "D": "a b#c", "E": "file!", "API_KEY": "k"})
    );

    let goose = json!({"uri": "https://a", "envs": {"T": "t"}, "headers": {"H": "${T}"}});
    assert_eq!(resolve(folder.path(), &goose).unwrap()["headers"], json!({"H": "t"}));
}

#[test]
fn paths_become_absolute() {
    let folder = tempfile::tempdir().unwrap();
    let base = folder.path();
    fs::write(base.join("run"), "").unwrap();
    for (given, command, cwd, args) in [
        (json!({"command": "npx"}), "npx".into(), "", json!(null)),
        (json!({"command": "./new", "cwd": "sub"}), base.join("sub/new"), "sub", json!(null)),
        (json!({"command": "./run", "cwd": "sub"}), base.join("run"), "sub", json!(null)),
        (json!({"command": "./run serve"}), base.join("run"), "", json!(["serve"])),
    ] {
        let resolved = resolve(base, &given).unwrap();
        assert_eq!(Path::new(resolved["command"].as_str().unwrap()), command);
        assert_eq!(Path::new(resolved["cwd"].as_str().unwrap()), base.join(cwd));
        assert_eq!(resolved["args"], args);
    }
}

#[test]
fn the_base_folder_is_kept_only_where_it_matters() {
    for (given, is_kept) in [
        (json!({"url": "https://a", "headers": {"H": "{file:~/t}"}}), false),
        (json!({"url": "https://a", "headers": {"H": "{file:t}"}}), true),
        (json!({"command": "x", "cwd": "~/a"}), false),
        (json!({"command": "x", "cwd": "~/a", "args": ["${workspaceFolder}"]}), true),
        (json!({"command": "x"}), true),
    ] {
        assert_eq!(
            entry(&given).base_dir.is_some_and(|base| base.is_absolute()),
            is_kept,
            "{given}"
        );
    }
}

#[test]
fn the_error_names_every_unset_variable_and_its_field() {
    let entry = entry(&json!({"url": "${BASE}/mcp", "headers": {"H": "${input:key} ${BASE}"}}));
    let error = entry.resolve(&Environment::default()).unwrap_err();
    assert_eq!(error.unset_variables(), ["BASE", "KEY"]);
    assert!(error.to_string().starts_with("`url` needs the variable `BASE`, which is not set; "));
    assert!(
        error.to_string().contains("`headers.H` takes the input `key` from the variable `KEY`")
    );
}

#[test]
fn other_failures() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("bad.env"), "A=1\n\nhunter2\nB=2").unwrap();
    for (given, expected) in [
        (json!({"command": "x", "envFile": "none.env"}), "none.env, which cannot be read"),
        (json!({"command": "x", "envFile": "bad.env"}), "line 3 is not `NAME=value`"),
        (json!({"command": "${EMPTY}"}), "`command` expands to nothing"),
        (json!({"command": "${command:python.path}"}), "only an editor can fill in"),
        (json!({"url": "${A}/mcp"}), "`url` does not start with `http://`"),
        (json!({"url": "https://a", "headers": {"H": "${TWO_LINES}"}}), "line break"),
    ] {
        let error = resolve(folder.path(), &given).unwrap_err();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}
