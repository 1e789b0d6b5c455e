//! Rewrites YAML as JSON text, event by event. A tree of a large spec would take ten times its size.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle};
use mcpweave_registry_core::{Json, Object, config::Diagnostic};

use super::text::MAX_BYTES;

pub(super) fn to_json(yaml: &str) -> Result<Json, Diagnostic> {
    let invalid = |cause: &str, line: usize, column: usize| {
        let mut problem = Diagnostic::error(format!("the spec is not valid YAML: {cause:.200}"));
        (problem.line, problem.column) = (line.try_into().ok(), (column + 1).try_into().ok());
        let mut near = yaml.lines().skip(line.saturating_sub(2)).take(2);
        match near.any(|line| line.contains('\u{a0}')) {
            true => problem.with_fix("replace the no-break space here or on the line before"),
            false => problem,
        }
    };
    let mut writer = Writer::default();
    for step in Parser::new_from_str(yaml) {
        let (event, span) =
            step.map_err(|it| invalid(&it.info(), it.marker().line(), it.marker().col()))?;
        writer.take(event).map_err(|cause| invalid(cause, span.start.line(), span.start.col()))?;
    }
    let json = if writer.json.is_empty() { "null".to_owned() } else { writer.json };
    Json::parse(json).map_err(|error| Diagnostic::error(error.to_string()))
}

#[derive(Default)]
struct Writer {
    json: String,
    open: Vec<Collection>,
    anchors: HashMap<usize, String>,
    /// The bytes that were copied for anchors and aliases.
    copied: usize,
}

struct Collection {
    start: usize,
    anchor: usize,
    is_map: bool,
    /// In a map, keys and values both count.
    children: usize,
    has_merge: bool,
}

impl Writer {
    fn take(&mut self, event: Event<'_>) -> Result<(), &'static str> {
        let is_map = matches!(event, Event::MappingStart { .. });
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_text = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                // A file may end with `---`, which starts an empty document.
                if self.open.is_empty() && !is_text && typed(&value) == Some("null") {
                    return Ok(());
                }
                let is_key = self.begin_value()?;
                let start = self.json.len();
                match typed(&value).filter(|_| !is_text && !is_key) {
                    Some(literal) => self.json += literal,
                    None => self.json += Json::string(&value).text(),
                }
                if let Some(map) = self.open.last_mut() {
                    map.has_merge |= is_key && !is_text && value == "<<";
                }
                self.remember(anchor_id, start)
            }
            Event::SequenceStart { anchor_id: anchor, .. }
            | Event::MappingStart { anchor_id: anchor, .. } => {
                if self.begin_value()? {
                    return Err("a key is not text; put a value that starts with `{` in quotes");
                }
                let start = self.json.len();
                self.open.push(Collection { start, anchor, is_map, children: 0, has_merge: false });
                self.json.push(if is_map { '{' } else { '[' });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(closed) = self.open.pop() else { return Ok(()) };
                self.json.push(if closed.is_map { '}' } else { ']' });
                if closed.has_merge {
                    let map = self.json.split_off(closed.start);
                    self.json += &merged(map);
                }
                self.remember(closed.anchor, closed.start)
            }
            Event::Alias { anchor_id, .. } => {
                let is_key = self.begin_value()?;
                let value =
                    self.anchors.get(&anchor_id).ok_or("an alias is inside its own anchor")?;
                match is_key && !value.starts_with('"') {
                    true => self.json += Json::string(value).text(),
                    false => self.json += value,
                }
                self.count_copy(value.len())
            }
            _ => Ok(()),
        }
    }

    /// Writes the separator before a value, and returns whether that value is a map's key.
    fn begin_value(&mut self) -> Result<bool, &'static str> {
        let Some(parent) = self.open.last_mut() else {
            return if self.json.is_empty() { Ok(false) } else { Err("a second document starts") };
        };
        let is_key = parent.is_map && parent.children % 2 == 0;
        if parent.children > 0 {
            self.json.push(if parent.is_map && !is_key { ':' } else { ',' });
        }
        parent.children += 1;
        Ok(is_key)
    }

    /// Keeps what was written from `start` on, for later aliases. An `anchor` of 0 means none.
    fn remember(&mut self, anchor: usize, start: usize) -> Result<(), &'static str> {
        if anchor == 0 {
            return Ok(());
        }
        self.anchors.insert(anchor, self.json[start..].to_owned());
        self.count_copy(self.json.len() - start)
    }

    fn count_copy(&mut self, bytes: usize) -> Result<(), &'static str> {
        self.copied += bytes;
        if self.copied > MAX_BYTES {
            Err("its aliases expand past the limit of 128 MiB")
        } else {
            Ok(())
        }
    }
}

/// Returns the JSON for an unquoted scalar that is not text. As in YAML 1.2, `no` and `on` are text.
fn typed(scalar: &str) -> Option<&str> {
    match scalar {
        "" | "~" | "null" | "Null" | "NULL" => Some("null"),
        "true" | "True" | "TRUE" => Some("true"),
        "false" | "False" | "FALSE" => Some("false"),
        _ => {
            let is_number = scalar
                .starts_with(|first: char| first == '-' || first.is_ascii_digit())
                && Json::parse(scalar).is_ok();
            is_number.then_some(scalar)
        }
    }
}

/// Applies a map's `<<` key, whose members yield to the map's own.
fn merged(map: String) -> String {
    let mut own = Object::parse(map).unwrap_or_default();
    let sources = own.remove("<<").map(|it| it.to_items().unwrap_or(vec![it])).unwrap_or_default();
    let maps: Vec<_> =
        [own].into_iter().chain(sources.iter().filter_map(Json::to_object)).collect();
    let mut seen = HashSet::new();
    let members = maps.iter().flat_map(Object::iter).filter(|(key, _)| seen.insert(*key));
    let members: Vec<_> = members.map(|(key, value)| format!(r#""{key}":{value}"#)).collect();
    format!("{{{}}}", members.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_types_and_digits() {
        let yaml =
            "200: [no, 1.10, '1', 007, 123456789012345678901234567890, ~, TRUE, 2024-01-01]\n---\n";
        let json = r#"{"200":["no",1.10,"1","007",123456789012345678901234567890,null,true,"2024-01-01"]}"#;
        assert_eq!(to_json(yaml).unwrap().text(), json);
    }

    #[test]
    fn aliases_are_copied_and_a_merge_yields_to_the_maps_own_keys() {
        let json = to_json("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: [*a]").unwrap();
        assert_eq!(json.text(), r#"{"a":{"x":1,"y":2},"b":{"y":3,"x":1},"c":[{"x":1,"y":2}]}"#);
    }

    #[test]
    fn aliases_that_double_and_double_are_refused() {
        let levels = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
        let yaml = format!("a0: &a0 text\n{}", levels.collect::<String>());
        assert!(to_json(&yaml).unwrap_err().message.contains("aliases expand past the limit"));
    }
}
