//! Dotenv files, read as editors read them: values are literal.
//!
//! The dotenv crates expand `$` from this process's environment, which corrupts passwords.

/// Returns the variables of a file, or the number of its first line that is not `NAME=value`.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, usize> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut variables = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if !rest.starts_with('#') {
            let line = || text[..text.len() - rest.len()].matches('\n').count() + 1;
            let (name, value, after) = assignment(rest).ok_or_else(line)?;
            variables.push((name.to_owned(), value));
            rest = after;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(variables)
}

/// Returns the name and value that `text` starts with, and the text that follows them.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, value) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    let trimmed = value.trim_start_matches([' ', '\t']);
    if let Some(body) = trimmed.strip_prefix('\'') {
        let (value, after) = body.split_once('\'')?;
        return Some((name, value.to_owned(), after));
    }
    if let Some(body) = trimmed.strip_prefix('"') {
        let (end, _) = body.match_indices('"').find(|(at, _)| !body[..*at].ends_with('\\'))?;
        let value = body[..end].replace("\\n", "\n").replace("\\\"", "\"");
        return Some((name, value, &body[end..]));
    }
    let (line, after) = value.split_at(value.find('\n').unwrap_or(value.len()));
    let comment = line.find(" #").or_else(|| line.find("\t#"));
    Some((name, line[..comment.unwrap_or(line.len())].trim().to_owned(), after))
}
