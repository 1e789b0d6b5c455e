//! Merging a patch, in any client's keys, into a stored entry.

use serde_json::Value;

use super::keys::{self, Field};

/// The setting that a key is about; several fields can be about one.
fn setting(key: &str) -> Option<Field> {
    keys::find(key).map(|known| match known.field {
        Field::Disabled => Field::Enabled,
        Field::Timeout => Field::CallTimeout,
        field => field,
    })
}

/// RFC 7396, where a key of the patch also stands for the entry's other spelling of it. Otherwise
/// `{"disabled": false}` would end up beside `"enabled": false`, and lose.
pub(crate) fn merge(entry: &mut Value, patch: &Value) {
    if let (Some(entry), Some(patch)) = (entry.as_object_mut(), patch.as_object()) {
        for (key, _) in patch.iter().filter(|(key, _)| setting(key).is_some()) {
            let stored = entry.keys().find(|stored| setting(stored) == setting(key)).cloned();
            if let Some(value) = stored.and_then(|stored| entry.shift_remove(&stored)) {
                entry.insert(key.clone(), value);
            }
        }
    }
    json_patch::merge(entry, patch);
}
