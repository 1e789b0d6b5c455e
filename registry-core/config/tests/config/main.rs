//! Reading configs, through the public API.

mod cases;
mod diagnostics;
mod dialects;
mod laws;
mod limits;
mod oauth;
mod openapi;
mod secrets;
mod syntax;
mod variables;

use mcpweave_config::{Entry, Reader, Reading, Source};
use serde_json::Value;

fn read(source: impl Into<Source>) -> Reading {
    Reader::default().read(&source.into())
}

/// Every diagnostic, a line each.
fn report(reading: &Reading) -> String {
    let lines = reading.diagnostics.iter().map(|d| format!("{}: {d}", d.severity));
    lines.collect::<Vec<_>>().join("\n")
}

/// The services of a reading without errors, as canonical entries less their base folder.
#[track_caller]
fn services(reading: &Reading) -> Value {
    assert!(!reading.has_errors(), "{}", report(reading));
    reading.services.iter().map(|service| (&service.name, canonical(&service.entry))).collect()
}

fn canonical(entry: &Entry) -> Value {
    let mut value = entry.to_value();
    value.as_object_mut().unwrap().shift_remove("base_dir");
    value
}

#[track_caller]
fn entry_with(reader: &Reader, value: &Value) -> Entry {
    let mut reading = reader.read_entry("svc", value);
    assert!(!reading.has_errors(), "{value}: {}", report(&reading));
    reading.services.remove(0).entry
}

#[track_caller]
fn entry(value: &Value) -> Entry {
    entry_with(&Reader::default(), value)
}
