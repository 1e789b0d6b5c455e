//! Reads one entry, in any client's keys.

pub(crate) mod check;
mod dialect;
mod endpoint;
mod json_schema;
mod keys;
mod local;
mod members;
mod oauth;
mod openapi;
pub(crate) mod patch;
mod remote;
mod safeguards;
mod timeout;
mod unknown;

use std::path::{self, Path, PathBuf};

use crate::{
    Client, Endpoint, Entry, Isolation, OpenApi, Pinning, Secret, ToolFilter, canonical,
    problem::{Problem, Problems, quoted},
    syntax::Node,
};
pub(crate) use dialect::Dialect;
pub(crate) use endpoint::client_only;
use keys::Field;
pub use keys::is_launch_key;
pub(crate) use members::flag;
use members::{Member, Members};

/// The settings that come from outside an entry: from its file, or from the `Reader`.
#[derive(Clone, Copy)]
pub(crate) struct Context<'c> {
    pub(crate) headers: &'c [(String, Secret)],
    pub(crate) kinds: &'c [String],
    pub(crate) base_dir: &'c Path,
    pub(crate) pinning: Pinning,
    /// Whether the config is a client's user-wide file, which applies in every project.
    pub(crate) is_user_wide: bool,
    /// The client whose file this is known to be.
    pub(crate) client: Option<Client>,
    pub(crate) dialect: Dialect,
}

/// Whether the node says how a service is reached. A map of services that are *named* `url` or
/// `command` does not.
pub(crate) fn has_endpoint(node: &Node, kinds: &[String]) -> bool {
    node.members().iter().any(|(key, value)| match keys::find(key).map(|known| known.field) {
        Some(Field::Command) => !value.is_map() || value.scalar_at("path").is_some(),
        Some(Field::Url) => value.scalar().is_some(),
        _ => (key == OpenApi::KIND || kinds.contains(key)) && value.scalar().is_some(),
    })
}

/// Whether the node is an entry, or a broken attempt at one.
pub(crate) fn resembles_entry(node: &Node, kinds: &[String]) -> bool {
    let is_entry_key = |(key, value): &(String, Node)| match keys::find(key)
        .or_else(|| keys::nearest(key))
        .map(|known| known.field)
    {
        Some(Field::Command | Field::Url | Field::Args) => !value.is_map(),
        Some(Field::Transport) => key != "type" || value.scalar() == Some("stdio"),
        _ => false,
    };
    has_endpoint(node, kinds) || node.members().iter().any(is_entry_key)
}

/// Reads an entry. The result is valid only if no error was added to `problems`.
pub(crate) fn read(node: &Node, context: Context<'_>, problems: &mut Problems) -> Option<Entry> {
    if !node.is_map() {
        let message = format!("a service must be an object, not {}", node.describe());
        let fix = r#"write `{"command": "…"}` or `{"url": "…"}`"#;
        return problems.keep(Err(Problem::error(node.offset, message).fix(fix)));
    }
    problems.keep(node.check_unique_keys())?;
    let dialect = context.dialect.or_of_entry(node);
    let mut members = Members::of(node);
    members.take_all(Field::Placement);

    let endpoint = endpoint::read(node, &mut members, context, problems);
    let enabled = enabled(&mut members, problems);
    let tools = tool_filter(&mut members, problems);
    let timeouts = timeout::read(&mut members, dialect, problems);
    let mut flag = |field| members.take(field, problems).and_then(|m| problems.keep(m.flag()));
    let (lazy, bare_variables) = (flag(Field::Lazy), flag(Field::BareVariables));
    let follows_session = flag(Field::FollowSession);
    let mut text = |field| members.take(field, problems).and_then(|m| problems.keep(m.text()));
    let (description, base_dir) = (text(Field::Description), text(Field::BaseDir));
    let isolations = [("shared", Isolation::Shared), ("per-client", Isolation::PerClient)];
    let isolation = members.take(Field::Isolation, problems).map(|it| it.choice(isolations));
    let isolation = isolation.and_then(|chosen| problems.keep(chosen));
    let eras = [("auto", false), ("legacy", true)];
    let legacy = members.take(Field::Era, problems).and_then(|it| problems.keep(it.choice(eras)));
    let syntax = members.take(Field::VariableSyntax, problems).map(|member| {
        let unknown = |_| member.error("must name a client, such as `codex`");
        member.text()?.parse::<Client>().map_err(unknown)
    });
    let syntax = syntax.and_then(|client| problems.keep(client));
    let mut remote_env = None;
    if let Some(Endpoint::Remote(_)) = endpoint {
        members.take_all(Field::EnvKeys);
        remote_env = Some(local::env(&mut members, problems)).filter(|env| !env.is_empty());
    }
    let forward_headers = match endpoint {
        Some(Endpoint::Local(_)) => Vec::new(),
        _ => remote::forward_headers(&mut members, problems),
    };
    let safeguards = safeguards::read(&mut members, !forward_headers.is_empty(), problems);
    let mut extra = unknown::keep(&members, endpoint.as_ref(), problems);
    extra.extend(remote_env.map(|env| ("env".to_owned(), canonical::exposed(&env))));
    refuse_masks(node, context, problems);

    let mut entry = Entry {
        enabled,
        lazy: lazy == Some(true),
        eager: lazy == Some(false),
        isolation: isolation.unwrap_or_default(),
        legacy: legacy.unwrap_or(false),
        description: description.map(str::to_owned),
        tools,
        start_timeout: timeouts.start,
        call_timeout: timeouts.call,
        idle_timeout: timeouts.idle,
        forward_headers,
        requires_forwarded: safeguards.requires_forwarded,
        approval: safeguards.approval,
        rate: safeguards.rate,
        extra,
        ..Entry::new(endpoint?)
    };
    // These are kept only where they matter, so that equal services compare equal.
    entry.bare_variables =
        bare_variables.unwrap_or(dialect == Dialect::Gemini) && entry.has_bare_reference();
    entry.variable_syntax = syntax.or(context.client).filter(|&it| entry.reads_differently_in(it));
    if entry.depends_on_base_dir() {
        let by_default =
            base_dir.is_none() && context.is_user_wide && entry.works_on_open_project();
        entry.follows_session = follows_session.unwrap_or(by_default);
        let is_pinned = match context.pinning {
            _ if base_dir.is_some() => true,
            _ if follows_session == Some(true) => false,
            Pinning::Always => true,
            Pinning::WhereNeeded => entry.needs_folder(context.base_dir),
            Pinning::Never => false,
        };
        if is_pinned {
            entry.base_dir =
                problems.keep(absolute(context.base_dir.join(base_dir.unwrap_or("."))));
        }
    }
    Some(entry)
}

fn absolute(base_dir: PathBuf) -> Result<PathBuf, Problem> {
    match path::absolute(base_dir) {
        Ok(path) if path.to_str().is_some() => Ok(path.components().collect()),
        Ok(_) => Err(Problem::error(None, "the base folder's path is not Unicode")
            .fix("rename it, or set `base_dir`")),
        Err(error) => Err(Problem::error(None, format!("the current folder is unusable: {error}"))),
    }
}

/// Returns whether the service is enabled. If its keys disagree, it is disabled.
fn enabled(members: &mut Members<'_>, problems: &mut Problems) -> bool {
    let (mut on, mut off) = (None, None);
    for (field, means_on) in [(Field::Enabled, true), (Field::Disabled, false)] {
        for member in members.take_all(field) {
            match problems.keep(member.flag()) {
                Some(flag) if flag == means_on => on = Some(member),
                Some(_) => off = Some(member),
                None => {}
            }
        }
    }
    if let Some((on, off)) = on.zip(off) {
        let message =
            format!("{} and {} disagree, so the service is off", quoted(on.key), quoted(off.key));
        problems.push(Problem::warning(on.node.offset, message).fix("keep one"));
    }
    off.is_none()
}

fn tool_filter(members: &mut Members<'_>, problems: &mut Problems) -> ToolFilter {
    let mut includes = members.take_all(Field::Include);
    // For Goose an empty list means every tool; for the others, none.
    includes.retain(|member| member.known.key != "available_tools" || !member.node.is_blank());
    let include = members::only_one(&includes, problems);
    let mut names = |member: Member<'_>| problems.keep(member.texts()).unwrap_or_default();
    ToolFilter {
        include: include.map(&mut names),
        exclude: members.take_set(Field::Exclude).into_iter().flat_map(&mut names).collect(),
        denied: members.take_set(Field::Denied).into_iter().flat_map(names).collect(),
    }
}

/// Storing a masked printout would silently replace each secret with stars.
fn refuse_masks(entry: &Node, context: Context<'_>, problems: &mut Problems) {
    fn masked(node: &Node) -> Option<&Node> {
        if node.scalar().is_some_and(|text| text.contains(Secret::MASK)) {
            return Some(node);
        }
        node.items().iter().chain(node.members().iter().map(|(_, node)| node)).find_map(masked)
    }
    let own = entry.members().iter().filter(|(key, _)| key != "description");
    let own = own.filter_map(|(key, node)| Some((key, masked(node)?.offset)));
    let added = context.headers.iter().filter(|(_, value)| value.expose().contains(Secret::MASK));
    for (key, offset) in own.chain(added.map(|(name, _)| (name, None))) {
        let message = format!("{} holds the mask `{}`, not a value", quoted(key), Secret::MASK);
        let fix = "put the real value back, or print the config with `--show-secrets`";
        problems.push(Problem::error(offset, message).fix(fix));
    }
}
