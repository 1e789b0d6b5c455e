//! Puts the hidden values back into settings that were shown masked, and then edited.

use serde_json::Value;

use crate::{Diagnostic, Entry, Secret};

impl Entry {
    /// Returns `edited`, a changed copy of [`to_masked_value`](Self::to_masked_value), with this
    /// entry's value in place of each masked text that is still as it was shown.
    pub fn restore_masked(&self, mut edited: Value) -> Result<Value, Diagnostic> {
        let typed = edited.to_string();
        restore(&mut edited, &self.to_masked_value(), &self.to_value(), "")?;
        // An argument may be masked only because of the flag before it.
        let shown = super::masked(edited.clone()).to_string();
        let is_revealed = |secret: &Secret| {
            let quoted = Value::from(secret.expose()).to_string();
            let text = &quoted[1..quoted.len() - 1];
            shown.contains(text) && !typed.contains(text)
        };
        if self.secrets().iter().any(is_revealed) {
            let problem =
                Diagnostic::error("after this edit, a masked value would no longer be masked");
            return Err(problem.with_fix("type that value again, or use `${secret:NAME}`"));
        }
        Ok(edited)
    }
}

fn restore(edited: &mut Value, shown: &Value, real: &Value, key: &str) -> Result<(), Diagnostic> {
    match edited {
        _ if edited == shown => *edited = real.clone(),
        Value::Object(members) => {
            for (key, value) in members {
                restore(value, &shown[key], &real[key], key)?;
            }
        }
        Value::Array(items) => {
            let shown = shown.as_array().map_or(&[][..], Vec::as_slice);
            // Items that look alike are told apart by the one before them, such as a flag.
            let context = |all: &[Value], at: usize| {
                (all[at].clone(), at.checked_sub(1).map(|it| all[it].clone()))
            };
            let typed = items.clone();
            for (place, item) in items.iter_mut().enumerate() {
                let alike: Vec<_> = (0..shown.len()).filter(|&at| shown[at] == *item).collect();
                let in_context: Vec<_> = alike
                    .iter()
                    .copied()
                    .filter(|&at| context(shown, at) == context(&typed, place))
                    .collect();
                match (&alike[..], &in_context[..]) {
                    (&[at], _) | (_, &[at]) => *item = real[at].clone(),
                    _ => restore(item, &Value::Null, &Value::Null, key)?,
                }
            }
        }
        Value::String(text) if text.contains(Secret::MASK) => {
            let problem = format!(
                "`{key}` has the mask `{}`, but is no longer as it was shown",
                Secret::MASK
            );
            return Err(Diagnostic::error(problem).with_fix("type its whole value"));
        }
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Reader;

    fn entry() -> Entry {
        let args = ["--token", "first-secret-1", "--password", "second-secret-2"];
        let value = json!({"command": "server", "args": args, "env": {"KEY": "third-secret-3"}});
        Reader::default().read_entry("name", &value).services.remove(0).entry
    }

    #[test]
    fn masked_values_survive_edits_around_them() {
        let mut edited = entry().to_masked_value();
        assert!(!edited.to_string().contains("secret"));
        edited["args"] = json!(["-v", "--password", Secret::MASK, "--token", Secret::MASK]);
        edited["env"]["MODE"] = "fast".into();

        let restored = entry().restore_masked(edited).unwrap();

        assert_eq!(
            restored["args"],
            json!(["-v", "--password", "second-secret-2", "--token", "first-secret-1"])
        );
        assert_eq!(restored["env"], json!({"KEY": "third-secret-3", "MODE": "fast"}));
    }

    #[test]
    fn an_edit_cannot_reveal_a_masked_value() {
        let value = json!({"command": "server", "args": ["--password", "hunter2horse"]});
        let entry = Reader::default().read_entry("name", &value).services.remove(0).entry;

        let restored =
            entry.restore_masked(json!({"command": "server", "args": ["--note", Secret::MASK]}));

        assert!(restored.unwrap_err().message.contains("no longer be masked"));
    }

    #[test]
    fn a_mask_whose_value_is_in_doubt_is_refused() {
        for edited in
            [json!({"env": {"OTHER": Secret::MASK}}), json!({"args": ["--key", Secret::MASK]})]
        {
            assert!(entry().restore_masked(edited).unwrap_err().message.contains("has the mask"));
        }
    }
}
