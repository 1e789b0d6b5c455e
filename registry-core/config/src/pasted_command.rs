//! Reads a server from the shell command that its README shows.

use serde_json::{Map, Value, json};

use crate::{Diagnostic, command_line::words, variable};

/// A server, as a shell command describes it.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct PastedCommand {
    /// The server's name, if the command gives it one.
    pub name: Option<String>,
    /// Its entry, which may hold secrets.
    pub entry: Map<String, Value>,
}

impl PastedCommand {
    /// Reads a server's command line, its URL, or a client's `mcp add` command. The text may have a
    /// prompt, a code fence and continued lines.
    pub fn read(text: &str) -> Result<Self, Diagnostic> {
        let lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !(line.is_empty() || line.starts_with('#') || line.starts_with("```")));
        let joined = Vec::from_iter(lines).join("\n").replace(" \\\n", " ");
        let line = joined.trim_start_matches('\u{feff}').trim_start_matches("$ ");
        if line.contains('\n') {
            return Err(Diagnostic::error("this is more than one command")
                .with_fix("keep only the one that starts the server"));
        }
        let all =
            words(line).map_err(|problem| Diagnostic::error(format!("the command {problem}")))?;
        let all: Vec<_> = all.iter().map(String::as_str).collect();
        let mut pasted = Self { name: None, entry: Map::new() };
        match all[..] {
            [_, "mcp", "add-json", ref rest @ ..] => pasted.read_json(rest)?,
            [_, "mcp", "add", ref rest @ ..] => pasted.read_client_command(rest)?,
            _ => {
                let variables = all.iter().take_while(|word| assignment(word).is_some()).count();
                all[..variables]
                    .iter()
                    .filter_map(|it| assignment(it))
                    .for_each(|it| pasted.add_to("env", it));
                // The reader knows better where a path with spaces ends.
                pasted.set_server(&all[variables..], Some(line).filter(|_| variables == 0))?;
            }
        }
        Ok(pasted)
    }

    fn read_json(&mut self, words: &[&str]) -> Result<(), Diagnostic> {
        let found =
            words.windows(2).find_map(|pair| Some((pair[0], serde_json::from_str(pair[1]).ok()?)));
        let (name, entry) = found
            .ok_or_else(|| Diagnostic::error("`add-json` needs a name, and then a JSON object"))?;
        (self.name, self.entry) = (Some(name.to_owned()), entry);
        Ok(())
    }

    fn read_client_command(&mut self, mut words: &[&str]) -> Result<(), Diagnostic> {
        let mut address = None;
        while let [word, rest @ ..] = words {
            let (flag, inline) =
                word.split_once('=').map_or((*word, None), |(flag, value)| (flag, Some(value)));
            let (value, after) = match (inline, rest) {
                (None, [value, after @ ..]) => (*value, after),
                _ => (inline.unwrap_or_default(), rest),
            };
            let malformed = || Diagnostic::error(format!("the value of `{flag}` has no name"));
            match flag {
                "--" => {
                    words = rest;
                    break;
                }
                "-e" | "--env" => self.add_to("env", assignment(value).ok_or_else(malformed)?),
                "-H" | "--header" => {
                    self.add_to("headers", value.split_once(':').ok_or_else(malformed)?)
                }
                "-t" | "--transport" => _ = self.entry.insert("transport".into(), value.into()),
                "--url" => address = Some(value),
                "-s" | "--scope" => {}
                _ if flag.starts_with('-') => {
                    return Err(Diagnostic::error(format!("the option `{flag}` is not known"))
                        .with_fix("leave it out, or paste a config"));
                }
                _ if self.name.is_some() && !is_url(word) => break,
                _ => {
                    match self.name {
                        None => self.name = Some((*word).to_owned()),
                        Some(_) => address = Some(word),
                    }
                    words = rest;
                    continue;
                }
            }
            words = after;
        }
        self.set_server(&[address.as_slice(), words].concat(), None)
    }

    fn add_to(&mut self, key: &str, (name, value): (&str, &str)) {
        self.entry.entry(key).or_insert(json!({}))[name.trim()] = value.trim().into();
    }

    fn set_server(&mut self, words: &[&str], line: Option<&str>) -> Result<(), Diagnostic> {
        let (key, value) = match words {
            [] => return Err(Diagnostic::error("there is no command or address")),
            [url] if is_url(url) => ("url", json!(url)),
            _ => ("command", line.map_or(json!(words), Value::from)),
        };
        self.entry.insert(key.into(), value);
        Ok(())
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| variable::is_name(name))
}

fn is_url(word: &str) -> bool {
    word.starts_with("http://") || word.starts_with("https://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_read_as_readmes_show_them() {
        for (text, name, entry) in [
            ("$ npx -y server", None, json!({"command": "npx -y server"})),
            (
                "```sh\r\n# Run it\r\ndocker run -i \\\r\n  --rm image\r\n```",
                None,
                json!({"command": "docker run -i --rm image"}),
            ),
            (
                "KEY='a b' uvx server --x=1",
                None,
                json!({"env": {"KEY": "a b"}, "command": ["uvx", "server", "--x=1"]}),
            ),
            (" https://example.com/mcp?a=b\n", None, json!({"url": "https://example.com/mcp?a=b"})),
            (
                "claude mcp add -s user db --env K=v=w -- npx -e server",
                Some("db"),
                json!({"env": {"K": "v=w"}, "command": ["npx", "-e", "server"]}),
            ),
            (
                "gemini mcp add db python server.py -t 1",
                Some("db"),
                json!({"command": ["python", "server.py", "-t", "1"]}),
            ),
            (
                "claude mcp add --transport=http db https://example.com/?a=b -H \"Authorization: Bearer ${T}\"",
                Some("db"),
                json!({"transport": "http", "headers": {"Authorization": "Bearer ${T}"}, "url": "https://example.com/?a=b"}),
            ),
            (
                "codex mcp add db --url https://example.com",
                Some("db"),
                json!({"url": "https://example.com"}),
            ),
            (r#"claude mcp add-json db '{"command": "x"}'"#, Some("db"), json!({"command": "x"})),
        ] {
            let pasted = PastedCommand::read(text).unwrap();
            assert_eq!(
                (pasted.name.as_deref(), Value::from(pasted.entry)),
                (name, entry),
                "{text}"
            );
        }
    }

    #[test]
    fn what_is_in_doubt_is_refused() {
        for text in [
            "",
            "npm install\nnpm start",
            "claude mcp add db",
            "claude mcp add --odd db x",
            "a && b",
            "claude mcp add db -e",
        ] {
            assert!(PastedCommand::read(text).is_err(), "{text}");
        }
    }
}
