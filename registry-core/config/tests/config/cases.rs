//! Each folder of `config-cases` holds an `input.*` and its reading in `expected.json`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use mcpweave_config::{Endpoint, Entry, Reader, Reading, Source};
use serde_json::{Value, json};

pub(crate) fn inputs() -> Vec<PathBuf> {
    let paths = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|item| item.unwrap().path());
    let cases = paths(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/config-cases"));
    let inputs: Vec<_> =
        cases.flat_map(paths).filter(|path| path.file_stem().unwrap() == "input").collect();
    assert!(!inputs.is_empty());
    inputs
}

/// The fields that the cases compare, with the transport that a connector would infer.
fn summary(entry: &Entry) -> Value {
    let mut value = entry.to_value();
    let fields = value.as_object_mut().unwrap();
    let compared = ["transport", "command", "args", "env", "cwd", "url", "headers", "enabled"];
    fields.retain(|key, _| compared.contains(&key.as_str()));
    fields.entry("transport").or_insert_with(|| match &entry.endpoint {
        Endpoint::Remote(remote) => {
            let mut path = remote.url.split('?').next().unwrap().split('/').skip(3);
            json!(if path.any(|segment| segment == "sse") { "sse" } else { "streamable-http" })
        }
        _ => json!("stdio"),
    });
    value
}

fn check(input: &Path, reading: &Reading) {
    let expected = fs::read_to_string(input.with_file_name("expected.json")).unwrap();
    let expected: Value = serde_json::from_str(&expected).unwrap();
    let errors = reading.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    // The folder's name would supply many of the words.
    let errors: String =
        errors.map(|e| e.to_string().replace(input.to_str().unwrap(), "")).collect();
    if let Some(words) = expected["error_mentions"].as_array() {
        for word in words {
            assert!(errors.contains(word.as_str().unwrap()), "{input:?}: no {word} in {errors:?}");
        }
    } else {
        assert_eq!(errors, "", "{input:?}");
        let services = reading.services.iter().map(|s| (s.name.as_str(), summary(&s.entry)));
        assert_eq!(services.collect::<Value>(), expected["services"], "{input:?}");
    }
}

#[test]
fn as_files() {
    for input in inputs() {
        check(&input, &Reader::default().read(&Source::File(input.clone())));
    }
}

#[test]
fn as_text_with_no_extension_to_go_by() {
    for input in inputs() {
        check(&input, &Reader::default().read(&fs::read_to_string(&input).unwrap().into()));
    }
}

#[test]
fn each_entry_reads_back_from_another_folder() {
    for input in inputs() {
        for service in Reader::default().read(&input.into()).services {
            let reader = Reader::default().base_dir("elsewhere");
            let again = reader.read_entry(&service.name, &service.entry.to_value());
            assert_eq!(again.services[0].entry, service.entry);
        }
    }
}
