use std::fs;

use mcpweave_config::{Environment, Reader};
use serde_json::json;

use crate::{entry, read, report};

#[test]
fn size() {
    let text = format!("{{}}{}", " ".repeat(8 << 20));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &text).unwrap();
    for reading in [read(file.path()), read(json!([text])), read(text)] {
        assert!(report(&reading).contains("size limit of 8 MiB"));
    }
}

#[test]
fn nesting() {
    let documents = |depth: usize| {
        let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
        [
            format!("[{open}{close}]"),
            format!("{{'a': {}{}}}", "(".repeat(depth - 1), ")".repeat(depth - 1)),
            format!("a: {open}{close}"),
            format!("{}x", "- ".repeat(depth)),
            format!("z = 1\na = {open}{close}"),
            format!("{} = 1", vec!["a"; depth].join(".")),
        ]
    };
    for text in documents(64) {
        assert!(Reader::default().parse(&text.as_str().into()).is_ok(), "{text}");
    }
    let through_aliases = (1..70).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1));
    let through_aliases = format!("a0: &a0 []\n{}", through_aliases.collect::<String>());
    let dotted = format!("{} = {{", vec!["a"; 70].join("."));
    let dotted_and_inline = format!("{}{}", dotted.repeat(70), "}".repeat(70));
    let others = [through_aliases, dotted_and_inline];
    for text in documents(65).into_iter().chain(documents(50_000)).chain(others) {
        let report = report(&read(text.as_str()));
        assert!(report.contains("limit of 64 levels"), "{}: {report}", &text[..20]);
    }
    let value = (0..65).fold(json!(1), |inner, _| json!([inner]));
    assert!(report(&read(value)).contains("limit of 64 levels"));
}

#[test]
fn yaml_aliases() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let text = format!("a0: &a0 x\n{}", (1..30).map(level).collect::<String>());
    assert!(report(&read(text)).contains("aliases expand past the limit"));
}

#[test]
fn diagnostics() {
    let reading = read(format!("[{}]", "1,".repeat(1500)));
    assert_eq!(reading.diagnostics.len(), 1001);
    assert!(report(&reading).ends_with("500 more errors are not shown"));
}

#[test]
fn expansion() {
    let environment = Environment::from_iter([("A", "a".repeat(1 << 20))]);
    let error = entry(&json!({"command": "x", "args": ["${A}".repeat(100)]})).resolve(&environment);
    assert_eq!(error.unwrap_err().to_string(), "`args` expands past the limit of 8 MiB");
}

#[test]
fn a_glob_of_many_stars() {
    let filter = entry(&json!({"command": "x", "includeTools": ["*a".repeat(50) + "b"]})).tools;
    assert!(!filter.allows(&"a".repeat(200)));
    assert!(filter.allows(&("a".repeat(200) + "b")));
}
