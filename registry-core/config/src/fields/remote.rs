//! The settings of a server to reach over HTTP.

use std::collections::BTreeMap;

use super::{
    Context, check,
    keys::Field,
    members::{Member, Members, Pair},
};
use crate::{
    Client, Remote, Secret,
    problem::{Problem, Problems, quoted},
    variable,
};

pub(super) fn read(
    url: Option<Member<'_>>,
    members: &mut Members<'_>,
    context: Context<'_>,
    problems: &mut Problems,
) -> Remote {
    let literal = |text: &str| match context.client {
        Some(Client::Codex) => text.replace("${", "$${"),
        _ => text.to_owned(),
    };
    let url = url.and_then(|url| problems.keep(address(url)));
    let mut remote = Remote::new(literal(url.unwrap_or_default()));
    let mut headers = Headers::default();
    for member in members.take_set(Field::Headers) {
        for Pair { name, value, offset } in member.pairs(':', problems) {
            let value = &literal(value);
            if problems.keep(headers.set(name, value, offset)) == Some(Replaced(true)) {
                let message = format!("the header {} is given twice", quoted(name));
                problems.push(Problem::error(offset, message).fix("keep one"));
            }
        }
    }
    // Codex names variables where other clients refer to them.
    for member in members.take_set(Field::EnvHeaders) {
        for Pair { name, value, offset } in member.pairs(':', problems) {
            // Codex leaves the header out if its variable is not set.
            let optional = reference(member, value).map(|it| it.replace('}', ":-}"));
            let header = optional.and_then(|it| headers.set(name, &it, offset));
            problems.keep(header);
        }
    }
    for field in [Field::BearerToken, Field::BearerVariable] {
        if let Some(member) = members.take(field, problems) {
            let token = member.text().and_then(|text| match field {
                Field::BearerVariable => reference(member, text),
                _ => Ok(text.to_owned()),
            });
            let set = |token| headers.set("Authorization", &format!("Bearer {token}"), None);
            problems.keep(token.and_then(set));
        }
    }
    if context.client == Some(Client::Continue) {
        for (_, key) in members.unknown.extract_if(.., |(key, _)| *key == "apiKey") {
            let token = key.scalar().map(|token| format!("Bearer {token}"));
            token.map(|token| problems.keep(headers.set("Authorization", &token, key.offset)));
        }
    }
    for (name, value) in context.headers {
        problems.keep(headers.set(name, value.expose(), None));
    }
    if let Some(member) = members.take(Field::OAuth, problems) {
        remote.oauth = super::oauth::read(member, problems);
    }
    if let Some(member) =
        members.take(Field::Scopes, problems).filter(|_| remote.oauth.scopes.is_empty())
    {
        remote.oauth.scopes = problems.keep(member.texts()).unwrap_or_default();
    }
    let command = members.take(Field::TokenCommand, problems);
    remote.token_command = command.and_then(|it| problems.keep(it.text())).map(Secret::from);
    if let Some(command) = command.filter(|_| remote.oauth.per_user) {
        problems.push(
            command.error("would sign everyone in alike, but `per_user` is set").fix("keep one"),
        );
    }
    if remote.oauth.per_user && remote.url.is_empty() {
        let problem = Problem::error(None, "`per_user` needs the address at which users sign in");
        problems.push(problem.fix("set `base_url`"));
    }
    [remote.ca_file, remote.client_cert, remote.client_key] =
        [Field::CaFile, Field::ClientCert, Field::ClientKey].map(|field| {
            let path = members.take(field, problems).and_then(|it| problems.keep(it.text()));
            path.filter(|path| !path.is_empty()).map(str::to_owned)
        });
    remote.headers = headers.0.into_values().collect();
    remote
}

fn address(member: Member<'_>) -> Result<&str, Problem> {
    let url = member.text()?.trim();
    // A variable may supply the scheme; such a URL is checked when it is resolved.
    let before_scheme = url.split("://").next().unwrap_or(url);
    if variable::references(before_scheme).next().is_none() && variable::reference_at(url).is_none()
    {
        check::url(url).map_err(|reason| {
            let path = if member.key == "base_url" { "v1" } else { "mcp" };
            member
                .error(reason)
                .fix(format!("give an address such as `https://example.com/{path}`"))
        })?;
    }
    Ok(url)
}

fn reference(member: Member<'_>, name: &str) -> Result<String, Problem> {
    if !variable::is_name(name) {
        let problem = member.error("must hold the name of a variable, not its value");
        return Err(problem.fix("put values in `headers`"));
    }
    Ok(format!("${{{name}}}"))
}

/// Headers by their names in lower case.
#[derive(Default)]
struct Headers(BTreeMap<String, (String, Secret)>);

#[derive(PartialEq)]
struct Replaced(bool);

impl Headers {
    fn set(&mut self, name: &str, value: &str, offset: Option<usize>) -> Result<Replaced, Problem> {
        let (name, value) = (name.trim(), value.trim());
        if !check::is_header_name(name) {
            // The rest may be a value that was put in with the name.
            let start = name.split([' ', ':', '=']).next().unwrap_or("");
            let message = format!("the header name that starts with {} is invalid", quoted(start));
            return Err(Problem::error(offset, message).fix("use only letters, digits and `-`"));
        }
        if !check::is_header_value(value) {
            let message =
                format!("the header {} has a line break or control character", quoted(name));
            return Err(Problem::error(offset, message).fix("remove it"));
        }
        let old = self.0.insert(name.to_ascii_lowercase(), (name.to_owned(), value.into()));
        Ok(Replaced(old.is_some_and(|(_, old)| old.expose() != value)))
    }
}

/// Returns the names of the headers to forward, in lower case. Per-hop headers are errors.
pub(super) fn forward_headers(members: &mut Members<'_>, problems: &mut Problems) -> Vec<String> {
    const PER_HOP: &[&str] =
        &["accept", "connection", "content-", "host", "last-event-id", "mcp-", "transfer-encoding"];
    let Some(member) = members.take(Field::ForwardHeaders, problems) else { return Vec::new() };
    let mut names = problems.keep(member.texts()).unwrap_or_default();
    for name in &mut names {
        name.make_ascii_lowercase();
        let is_per_hop = |own: &&str| name == own || own.ends_with('-') && name.starts_with(own);
        if !check::is_header_name(name) || PER_HOP.iter().any(is_per_hop) {
            let message = format_args!("has {}, which cannot be forwarded", quoted(name));
            problems.push(member.error(message).fix("remove it"));
        }
    }
    names
}
