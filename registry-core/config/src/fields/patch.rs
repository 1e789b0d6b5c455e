//! Merging a patch, in any client's keys, into a stored entry.

use serde_json::Value;

use super::keys::{self, Field};
use crate::command_line;

/// Returns the setting that a key controls. Several fields can control the same setting.
fn setting(key: &str) -> Option<Field> {
    keys::find(key).map(|known| match known.field {
        Field::Disabled => Field::Enabled,
        Field::Timeout => Field::CallTimeout,
        field => field,
    })
}

/// Applies a JSON merge patch (RFC 7396), in which a key also matches the entry's other spellings
/// of it. Otherwise `{"disabled": false}` would end up beside `"enabled": false`, and lose.
/// Likewise, header names match in any case, and a whole command line replaces the old arguments.
#[doc(hidden)]
pub fn merge(entry: &mut Value, patch: &Value) {
    if let (Some(entry), Some(patch)) = (entry.as_object_mut(), patch.as_object()) {
        for (key, _) in patch.iter().filter(|(key, _)| setting(key).is_some()) {
            let stored = entry.keys().find(|stored| setting(stored) == setting(key)).cloned();
            if let Some(value) = stored.and_then(|stored| entry.shift_remove(&stored)) {
                entry.insert(key.clone(), value);
            }
        }
        let given = |field| patch.iter().find(|(key, _)| setting(key) == Some(field));
        if given(Field::Command).is_some_and(|(_, command)| has_arguments(command)) {
            entry.retain(|key, _| setting(key) != Some(Field::Args));
        }
        if let Some((key, Value::Object(headers))) = given(Field::Headers)
            && let Some(Value::Object(stored)) = entry.get_mut(key)
        {
            stored.retain(|name, _| !headers.keys().any(|new| new.eq_ignore_ascii_case(name)));
        }
    }
    json_patch::merge(entry, patch);
}

fn has_arguments(command: &Value) -> bool {
    match command {
        Value::Array(words) => words.len() > 1,
        Value::String(line) => command_line::split(line, false).is_ok_and(|words| words.len() > 1),
        _ => false,
    }
}
