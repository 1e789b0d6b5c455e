//! The MCP registry's `server.json`, which says how to obtain a server rather than how to run it.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::{
    fields,
    problem::{Problem, quoted},
    syntax::{MAX_BYTES, Node, TOO_LARGE},
    variable,
};

/// Returns the server description in `node`. The registry's API wraps it in `server`.
pub(super) fn find(node: &Node) -> Option<&Node> {
    let is_description = |node: &&Node| {
        node.scalar_at("name").is_some()
            && !fields::has_endpoint(node, &[])
            && ["packages", "remotes"].iter().any(|key| node.get(key).is_some_and(Node::is_list))
    };
    Some(node).filter(is_description).or_else(|| node.get("server").filter(is_description))
}

/// Returns an ordinary entry for the server, and a note on which remote or package was chosen.
pub(super) fn to_entry(server: &Node) -> Result<(Node, Problem), Problem> {
    let mut writer = Writer { bytes_left: MAX_BYTES };
    let remotes = list(server, "remotes");
    let is_modern = |remote: &&Node| remote_type(remote) != Some("sse");
    let (mut entry, choice) = if let Some(remote) =
        remotes.iter().find(is_modern).or(remotes.first())
    {
        (writer.remote(remote), "its remote address is used".to_owned())
    } else {
        let runnable = list(server, "packages").iter().find_map(|package| writer.package(package));
        runnable.ok_or_else(|| {
            Problem::error(server.offset, "it has no remote, and no package that runs over stdio")
                .fix("install it, then add it with its `command` or `url`")
        })?
    };
    if writer.bytes_left == 0 {
        return Err(Problem::error(server.offset, format!("its variables make it {TOO_LARGE}")));
    }
    entry["description"] = json!(server.scalar_at("description"));
    let node = Node { offset: server.offset, ..Node::from_value(&entry)? };
    Ok((node, Problem::note(server.offset, choice)))
}

fn list<'n>(node: &'n Node, key: &str) -> &'n [Node] {
    node.get(key).map_or(&[], Node::items)
}

fn remote_type(remote: &Node) -> Option<&str> {
    remote.scalar_at("type").or_else(|| remote.scalar_at("transportType"))
}

struct Writer {
    /// How many more bytes placeholders may expand to.
    bytes_left: usize,
}

impl Writer {
    fn remote(&mut self, remote: &Node) -> Value {
        let url = remote.scalar_at("url").map(|url| self.fill(url, remote));
        let headers = self.named_inputs(list(remote, "headers"));
        json!({"type": remote_type(remote), "url": url, "headers": headers})
    }

    fn package(&mut self, package: &Node) -> Option<(Value, String)> {
        let transport = package.get("transport").and_then(|node| node.scalar_at("type"));
        if transport.is_some_and(|transport| transport != "stdio") {
            return None;
        }
        let either = |key, early| package.scalar_at(key).or_else(|| package.scalar_at(early));
        let (registry, id) =
            either("registryType", "registryName").zip(either("identifier", "name"))?;
        let version = package.scalar_at("version").filter(|version| !version.is_empty());
        let pinned = |mark| version.map_or(id.to_owned(), |version| format!("{id}{mark}{version}"));
        let is_tagged = id.rsplit('/').next().is_some_and(|image| image.contains([':', '@']));
        let (runner, fixed, target): (_, &[&str], _) = match registry {
            "npm" => ("npx", &["-y"], pinned('@')),
            "pypi" => ("uvx", &[], pinned('@')),
            "nuget" => ("dnx", &["--yes"], pinned('@')),
            "oci" | "docker" => {
                ("docker", &["run", "-i", "--rm"], if is_tagged { id.into() } else { pinned(':') })
            }
            _ => return None,
        };
        // Other hints, such as `python` or `node`, name a language rather than a way to fetch.
        let hint = package.scalar_at("runtimeHint");
        let command =
            hint.filter(|hint| matches!((runner, *hint), ("docker", "podman") | ("npx", "bunx")));

        let mut args: Vec<String> = fixed.iter().map(|arg| (*arg).to_owned()).collect();
        let runtime = self.arguments(list(package, "runtimeArguments"));
        let names_target = runtime.contains(&target);
        args.extend(runtime.into_iter().filter(|arg| !fixed.contains(&arg.as_str())));
        let variables = list(package, "environmentVariables");
        if runner == "docker" {
            let names = variables.iter().filter_map(|variable| variable.scalar_at("name"));
            args.extend(names.flat_map(|name| ["-e".to_owned(), name.to_owned()]));
        }
        args.extend((!names_target).then_some(target));
        let own = self.arguments(list(package, "packageArguments"));
        args.extend((runner == "dnx" && !own.is_empty()).then(|| "--".to_owned()));
        args.extend(own);

        let command = command.unwrap_or(runner);
        let entry = json!({"command": command, "args": args, "env": self.named_inputs(variables)});
        Some((entry, format!("its package {} is run with `{command}`", quoted(id))))
    }

    fn arguments(&mut self, inputs: &[Node]) -> Vec<String> {
        let mut args = Vec::new();
        for input in inputs {
            let flag = input.scalar_at("name").filter(|_| input.scalar_at("type") == Some("named"));
            let id = input.scalar_at("valueHint").or(input.scalar_at("name")).unwrap_or("argument");
            let describes_value = ["valueHint", "format", "choices", "description", "isSecret"];
            let value = self.input(id, input);
            let is_switch = value.is_none()
                && input.get("isRequired").is_none()
                && describes_value.iter().all(|key| input.get(key).is_none());
            if value.is_some() || is_switch {
                args.extend(flag.map(str::to_owned).into_iter().chain(value));
            }
        }
        args
    }

    fn named_inputs(&mut self, inputs: &[Node]) -> Map<String, Value> {
        let pair = |input: &Node| {
            let name = input.scalar_at("name")?;
            Some((name.to_owned(), self.input(name, input)?.into()))
        };
        inputs.iter().filter_map(pair).collect()
    }

    /// Returns an input's fixed value, or a reference to the variable that supplies it. Returns
    /// `None` if the input is optional and has no default.
    fn input(&mut self, id: &str, input: &Node) -> Option<String> {
        if let Some(value) = input.scalar_at("value") {
            return Some(self.fill(value, input));
        }
        let is_required = input.get("isRequired").and_then(fields::flag) == Some(true);
        (is_required || input.get("default").is_some()).then(|| reference(id, input))
    }

    /// Replaces each `{name}` that `owner` lists under `variables`.
    fn fill(&mut self, template: &str, owner: &Node) -> String {
        let variables = owner.get("variables").map_or(&[][..], Node::members).iter();
        let value = |id, input: &Node| {
            input.scalar_at("value").map_or_else(|| reference(id, input), str::to_owned)
        };
        let values: HashMap<_, _> =
            variables.map(|(id, input)| (&**id, value(id, input))).collect();
        let mut parts = template.split('{');
        let mut filled = parts.next().unwrap_or("").to_owned();
        for part in parts {
            match part.split_once('}') {
                Some((id, rest)) if self.bytes_left > 0 && values.contains_key(id) => {
                    self.bytes_left = self.bytes_left.saturating_sub(values[id].len());
                    filled.extend([&values[id], rest]);
                }
                // Publishers often leave `variables` out.
                Some((id, rest)) if variable::is_name(id) && !filled.ends_with('$') => {
                    filled += &format!("${{{}}}{rest}", variable::name_for(id));
                }
                _ => filled.extend(["{", part]),
            }
        }
        filled
    }
}

fn reference(id: &str, input: &Node) -> String {
    let name = variable::name_for(id);
    // A positional `path` must not pick up the system's search path.
    let is_taken = name != id && matches!(name.as_str(), "PATH" | "HOME" | "USER" | "LANG");
    let name = if is_taken { format!("MCP_{name}") } else { name };
    match input.scalar_at("default") {
        Some(default) => format!("${{{name}:-{default}}}"),
        None => format!("${{{name}}}"),
    }
}
