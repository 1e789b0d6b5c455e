//! Finds every client's spelling of a variable reference in a value.

/// How deep the braces of one reference go, as in `${A:-${B}}`. The bound keeps scanning linear.
const MAX_BRACES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Piece<'t> {
    Literal(&'t str),
    /// A reference, with its spelling.
    Reference(Reference<'t>, &'t str),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reference<'t> {
    /// `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `{env:NAME}`
    Variable {
        name: &'t str,
        default: Option<&'t str>,
    },
    /// `$NAME`, which may just as well be part of a password or a script.
    Bare(&'t str),
    /// `${input:id}`, `${{ secrets.ID }}`: what a client would ask for, or keep in its own store.
    Input(&'t str),
    /// `${file:path}`, `{file:path}`
    File(&'t str),
    /// `${secret:NAME}`: one of mcpweave's stored secrets.
    Secret(&'t str),
    BaseDir,
    BaseDirName,
    Home,
    Separator,
    /// `${command:…}`, `${config:…}`: only the editor knows.
    EditorOnly,
}

pub(crate) fn pieces(text: &str) -> impl Iterator<Item = Piece<'_>> {
    split(text, true)
}

/// Splits `text` at every reference. If `has_escapes` is set, `$${` is the literal text `${`.
pub(crate) fn split(text: &str, has_escapes: bool) -> impl Iterator<Item = Piece<'_>> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?.len_utf8();
        let (piece, length) = if has_escapes && rest.starts_with("$${") {
            (Piece::Literal("${"), 3)
        } else if let Some((reference, length)) = reference_at(rest) {
            (Piece::Reference(reference, &rest[..length]), length)
        } else {
            let length = rest[first..].find(['$', '{']).map_or(rest.len(), |at| first + at);
            (Piece::Literal(&rest[..length]), length)
        };
        rest = &rest[length..];
        Some(piece)
    })
}

pub fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    pieces(text).filter_map(|piece| match piece {
        Piece::Reference(reference, _) => Some(reference),
        Piece::Literal(_) => None,
    })
}

/// Returns the reference that `text` starts with, and its length.
pub fn reference_at(text: &str) -> Option<(Reference<'_>, usize)> {
    let Some(after) = text.strip_prefix('$') else {
        let is_reference = text.starts_with("{env:") || text.starts_with("{file:");
        let body = is_reference.then(|| braced(text)).flatten()?;
        return Some((interpret(body)?, body.len() + 2));
    };
    if after.starts_with('{') {
        let body = braced(after)?;
        return Some((interpret(body)?, body.len() + 3));
    }
    let name = &after[..after.find(|c| !is_name_char(c)).unwrap_or(after.len())];
    is_name(name).then_some((Reference::Bare(name), name.len() + 1))
}

/// Returns the text between the brace that `text` starts with and its matching brace.
fn braced(text: &str) -> Option<&str> {
    let mut depth = 0;
    for (at, brace) in text.match_indices(['{', '}']) {
        depth = if brace == "{" { depth + 1 } else { depth - 1 };
        if depth == 0 {
            return Some(&text[1..at]);
        } else if depth > MAX_BRACES {
            break;
        }
    }
    None
}

fn interpret(body: &str) -> Option<Reference<'_>> {
    if let Some(inner) = body.strip_prefix('{').and_then(|body| body.strip_suffix('}')) {
        let (space, id) = inner.trim().split_once('.')?;
        return matches!(space, "secrets" | "inputs" | "env").then_some(Reference::Input(id));
    }
    Some(match (body, body.split_once(':')) {
        ("workspaceFolder" | "workspaceRoot", _) => Reference::BaseDir,
        ("workspaceFolderBasename", _) => Reference::BaseDirName,
        ("userHome", _) => Reference::Home,
        ("pathSeparator" | "/", _) => Reference::Separator,
        (_, Some((name, rest))) if rest.starts_with('-') => return variable(name, rest.get(1..)),
        (_, Some(("env" | "localEnv", rest))) => {
            let (name, default) = rest.split_once(":-").unzip();
            // Windows has names such as `ProgramFiles(x86)`, and the prefix leaves no doubt.
            let name = name.unwrap_or(rest);
            return (!name.is_empty()).then_some(Reference::Variable { name, default });
        }
        (_, Some(("file", path))) => Reference::File(path),
        (_, Some(("input", id))) => Reference::Input(id),
        // A slip in this word would otherwise send the reference itself as the credential.
        (_, Some((word, name)))
            if ["secret", "secrets"].iter().any(|it| it.eq_ignore_ascii_case(word)) =>
        {
            Reference::Secret(name.trim())
        }
        (_, Some(("command" | "config" | "workspaceFolder", _))) => Reference::EditorOnly,
        _ => {
            return body
                .strip_prefix("user_config.")
                .map(Reference::Input)
                .or(variable(body, None));
        }
    })
}

fn variable<'t>(name: &'t str, default: Option<&'t str>) -> Option<Reference<'t>> {
    is_name(name).then_some(Reference::Variable { name, default })
}

fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}

pub(crate) fn is_upper_case_name(text: &str) -> bool {
    is_name(text) && !text.contains(|c: char| c.is_ascii_lowercase())
}

/// Returns the environment variable that supplies an input: `api-key` becomes `API_KEY`.
pub fn name_for(id: &str) -> String {
    let name: String = id.trim_start_matches('-').replace(|c| !is_name_char(c), "_");
    let prefix = if is_name(&name) { "" } else { "_" };
    format!("{prefix}{}", name.to_ascii_uppercase())
}

/// Returns a header's value without its authentication scheme, such as `Bearer`.
pub fn without_scheme(value: &str) -> &str {
    const SCHEMES: &[&str] = &["bearer", "basic", "token", "apikey"];
    let is_scheme = |word: &str| SCHEMES.iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    value.split_once(' ').filter(|(word, _)| is_scheme(word)).map_or(value, |(_, rest)| rest)
}

/// Whether the value is `$NAME` or `Bearer $NAME`, which no one means literally.
pub(crate) fn is_only_bare_variable(value: &str) -> bool {
    without_scheme(value).strip_prefix('$').is_some_and(is_upper_case_name)
}
