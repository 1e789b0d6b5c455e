//! Decides how an entry's service is reached, and checks that its stated transport agrees.

use super::{
    Context, Dialect,
    keys::{self, Field},
    local,
    members::{Member, Members, both_set, only_one},
    openapi, remote,
};
use crate::{
    Endpoint, OpenApi, RemoteTransport,
    problem::{Problem, Problems, quoted},
    spelling,
    syntax::Node,
};

/// What a `type` or `transport` says.
#[derive(Clone, Copy, PartialEq)]
enum Stated<'n> {
    Local,
    Remote(Option<RemoteTransport>),
    Other(&'n str),
}

pub(super) fn read(
    entry: &Node,
    members: &mut Members<'_>,
    context: Context<'_>,
    problems: &mut Problems,
) -> Option<Endpoint> {
    let stated = members.take_set(Field::Transport).into_iter();
    let stated: Vec<_> = stated
        .filter_map(|member| Some((member, problems.keep(transport(member, context))?)))
        .collect();
    let command = members.take(Field::Command, problems);
    let mut url = preferred_url(members.take_set(Field::Url), problems);
    // Beside a server's own address or command, `openapi` is some other program's key.
    let is_api = command.is_none() && url.is_none_or(|url| url.known.key == "baseUrl");
    let is_kind = |key: &str| match key {
        OpenApi::KIND => is_api,
        _ => context.kinds.iter().any(|kind| kind == key),
    };
    let mut kinds: Vec<_> = members.unknown.extract_if(.., |(key, _)| is_kind(key)).collect();
    kinds.retain(|(_, node)| !node.is_blank());
    let base_url = url.take_if(|_| kinds.iter().any(|(key, _)| *key == OpenApi::KIND));

    let standard = url.iter().chain(&command).map(|member| member.key);
    let chosen: Vec<_> = standard.chain(kinds.iter().map(|(key, _)| *key)).collect();
    let key = match chosen[..] {
        [key] => key,
        [] => return problems.keep(Err(missing(entry, members, context))),
        [first, second, ..] => return problems.keep(Err(both_set(first, second, entry))),
    };

    let mut declared = url
        .filter(|url| url.known.key == "httpUrl")
        .map(|url| (url.key, RemoteTransport::StreamableHttp));
    for (member, stated) in stated {
        match (stated, declared) {
            (Stated::Local, _) if command.is_some() => {}
            (Stated::Other(kind), _) if kind == key => {}
            (Stated::Remote(Some(new)), Some((earlier, old))) if new != old => {
                let message = format_args!("and {} name different transports", quoted(earlier));
                problems.push(member.error(message).fix("keep one"));
            }
            (Stated::Remote(new), _) if url.is_some() => {
                declared = new.map(|new| (member.key, new)).or(declared);
            }
            _ => {
                let value = quoted(member.node.scalar().unwrap_or_default());
                let message = format!("is {value}, which does not go with {}", quoted(key));
                problems.push(member.error(message).fix("correct it or remove it"));
            }
        }
    }

    if let Some(command) = command {
        return Some(Endpoint::Local(local::read(command, members, problems)));
    }
    if let Some(url) = url {
        let mut remote = remote::read(Some(url), members, context, problems);
        remote.transport = declared.map(|(_, transport)| transport);
        return Some(Endpoint::Remote(remote));
    }
    let (kind, node) = kinds.pop()?;
    let source = problems.keep(node.scalar().ok_or_else(|| {
        Problem::error(
            node.offset,
            format!("{} must be text, not {}", quoted(kind), node.describe()),
        )
    }))?;
    if kind == OpenApi::KIND {
        return openapi::read(source, base_url, members, context, problems).map(Endpoint::OpenApi);
    }
    Some(Endpoint::other(kind, source))
}

/// Cherry Studio, Gemini CLI and Windsurf each let their own key win over `url`.
fn preferred_url<'n>(mut urls: Vec<Member<'n>>, problems: &mut Problems) -> Option<Member<'n>> {
    if let [plain, own] = urls[..]
        && plain.known.key == "url"
        && own.known.rank > 1
    {
        if plain.node.scalar() != own.node.scalar() {
            let message = format!("{} is used, and {} is not", quoted(own.key), quoted(plain.key));
            problems.push(Problem::warning(plain.node.offset, message).fix("keep one"));
        }
        urls.remove(0);
    }
    only_one(&urls, problems)
}

fn transport<'n>(member: Member<'n>, context: Context<'_>) -> Result<Stated<'n>, Problem> {
    const FIX: &str = "use `stdio`, `streamable-http` or `sse`";
    let typed = member.text()?.trim();
    Ok(match spelling::fold(typed).as_str() {
        "stdio" | "local" => Stated::Local,
        "remote" | "url" => Stated::Remote(None),
        "sse" | "http+sse" | "httpsse" => Stated::Remote(Some(RemoteTransport::Sse)),
        "http" | "https" | "streamablehttp" | "streamable" | "httpstream" | "streamhttp"
        | "httpstreamable" | "streaminghttp" => {
            Stated::Remote(Some(RemoteTransport::StreamableHttp))
        }
        _ if typed == OpenApi::KIND || context.kinds.iter().any(|kind| kind == typed) => {
            Stated::Other(typed)
        }
        "ws" | "websocket" => {
            let message = format!("is {}, and WebSocket is not supported", quoted(typed));
            return Err(member.error(message).fix(FIX));
        }
        _ => {
            let shown = if typed.contains("://") { "a URL".into() } else { quoted(typed) };
            let near = spelling::nearest(typed, ["stdio", "streamable-http", "http", "sse"]);
            let fix = near.map_or(FIX.into(), |near| format!("did you mean `{near}`?"));
            return Err(member.error(format!("is {shown}, which is not a transport")).fix(fix));
        }
    })
}

fn missing(entry: &Node, members: &Members<'_>, context: Context<'_>) -> Problem {
    let meant = |key: &str| {
        let known = keys::nearest(key).filter(|k| matches!(k.field, Field::Command | Field::Url));
        let kinds = context.kinds.iter().map(String::as_str);
        known.map(|known| known.key).or_else(|| spelling::nearest(key, kinds))
    };
    let misspelled = members.unknown.iter().find_map(|(key, _)| Some((key, meant(key)?)));
    let fix = match misspelled {
        Some((key, meant)) => format!("did you mean `{meant}` for {}?", quoted(key)),
        None => "give the program to start, or the server's address".to_owned(),
    };
    Problem::error(entry.offset, "neither `command` nor `url` is set").fix(fix)
}

/// Returns the reason to skip an entry that only its own client can run.
pub(crate) fn client_only(entry: &Node, dialect: Dialect) -> Option<&'static str> {
    let kind = entry.scalar_at("type").map(spelling::fold);
    let built_in = ["builtin", "platform", "frontend", "inlinepython", "inmemory", "sdk"];
    if kind.is_some_and(|kind| built_in.contains(&kind.as_str())) {
        return Some("it is built into its client");
    }
    let has_only = |allowed: &[&str]| {
        !entry.members().is_empty() && entry.members().iter().all(|(k, _)| allowed.contains(&&**k))
    };
    let is_extension = has_only(&["settings", "source", "enabled", "remote"]);
    match dialect {
        Dialect::Zed if is_extension => Some("a Zed extension provides it"),
        Dialect::Opencode if has_only(&["enabled", "disabled"]) => {
            Some("it only switches a server that is defined elsewhere")
        }
        _ => None,
    }
}
