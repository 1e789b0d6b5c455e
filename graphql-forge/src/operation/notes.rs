//! Extracts the `#` comments and descriptions that document operations and variables.

use std::collections::HashMap;

use apollo_compiler::ast::{Definition, Document};
use apollo_parser::{Lexer, Token, TokenKind};

/// Each note, keyed by the offset of its operation's first token or of its variable's `$`.
pub(super) type Notes = HashMap<usize, String>;

/// Returns `written` with its descriptions blanked out, and the notes.
///
/// The specification has allowed descriptions here only since September 2025. Neither our parser
/// nor most servers take them yet.
pub(super) fn take(written: &str) -> (String, Notes) {
    let (mut source, mut notes) = (written.to_owned(), Notes::new());
    let tokens = Lexer::new(written).flatten();
    let mut tokens = tokens
        .filter(|token| !matches!(token.kind(), TokenKind::Whitespace | TokenKind::Comma))
        .peekable();
    let (mut braces, mut end, mut previous) = (0_usize, 0, TokenKind::Eof);
    let (mut above, mut variable_on_line) = (Vec::new(), None);

    while let Some(token) = tokens.next() {
        let line_breaks =
            written.get(end..token.index()).map_or(0, |gap| gap.matches('\n').count());
        let starts_line = line_breaks > 0 || end == 0;
        end = token.index() + token.data().len();
        if starts_line {
            variable_on_line = None;
        }
        match token.kind() {
            TokenKind::Comment => {
                let comment = token.data().trim_start_matches('#').trim().to_owned();
                if line_breaks > 1 {
                    above.clear();
                }
                match variable_on_line {
                    Some(variable) => _ = notes.entry(variable).or_insert(comment),
                    None if starts_line && !token.data().starts_with("#import") => {
                        above.push(comment)
                    }
                    None => {}
                }
                continue;
            }
            TokenKind::StringValue
                if braces == 0
                    && !matches!(previous, TokenKind::Eq | TokenKind::Colon)
                    && tokens.peek().is_some_and(takes_description) =>
            {
                let blank = token.data().bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
                source.replace_range(token.index()..end, &blank.collect::<String>());
                above = Vec::from_iter(content(token.data()));
                continue;
            }
            TokenKind::Dollar if braces == 0 => variable_on_line = Some(token.index()),
            TokenKind::LCurly => (braces, variable_on_line) = (braces + 1, None),
            TokenKind::RCurly => braces = braces.saturating_sub(1),
            _ => {}
        }
        let note = std::mem::take(&mut above).join("\n");
        if !note.trim().is_empty() {
            notes.insert(token.index(), note.trim().to_owned());
        }
        previous = token.kind();
    }
    (source, notes)
}

fn takes_description(token: &Token<'_>) -> bool {
    matches!(token.data(), "$" | "query" | "mutation" | "subscription" | "fragment")
}

/// Decodes a string literal's escapes and indentation, by parsing it as a scalar's description.
fn content(string: &str) -> Option<String> {
    let document = Document::parse(format!("{string} scalar S"), "").ok()?;
    let scalar = document.definitions.first().and_then(Definition::as_scalar_type_definition)?;
    Some(scalar.description.as_ref()?.to_string())
}
