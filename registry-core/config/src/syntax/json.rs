//! JSON with comments, trailing commas and single quotes; whole, or members without their braces.

use jsonc_parser::{
    CollectOptions, ParseOptions, ParseStringErrorKind, Scanner, ScannerOptions, ast,
    common::Ranged,
    errors::{ParseError, ParseErrorKind},
    tokens::Token,
};

use super::{Kind, Node, python};
use crate::problem::Problem;

pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let mut json = python::to_json(text)?;
    let added = usize::from(starts_with_key(&json));
    if added > 0 {
        json = format!("{{{json}\n}}");
    }
    // Both of these would turn a typo into another value: `"a" "b"`, and `C:\Users` as `C:Users`.
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    match jsonc_parser::parse_to_ast(&json, &CollectOptions::default(), &options) {
        Ok(parsed) => {
            Ok(parsed.value.map_or(Node { offset: None, kind: Kind::Null }, |v| convert(v, added)))
        }
        Err(error) => Err(explain(&error, text, added)),
    }
}

fn starts_with_key(json: &str) -> bool {
    let mut scanner = Scanner::new(json, &ScannerOptions::default());
    let mut tokens = std::iter::from_fn(|| scanner.scan().ok().flatten())
        .filter(|token| !matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)));
    matches!(tokens.next(), Some(Token::String(_) | Token::Word(_)))
        && matches!(tokens.next(), Some(Token::Colon))
}

/// `added` is the number of bytes that were put before the text.
fn convert(value: ast::Value<'_>, added: usize) -> Node {
    let offset = Some(value.start().saturating_sub(added));
    let kind = match value {
        ast::Value::NullKeyword(_) => Kind::Null,
        ast::Value::BooleanLit(flag) => Kind::Bool(flag.value),
        ast::Value::NumberLit(number) => Kind::Number(number.value.to_owned()),
        ast::Value::StringLit(text) => Kind::Text(text.value.into_owned()),
        ast::Value::Array(array) => {
            Kind::List(array.elements.into_iter().map(|item| convert(item, added)).collect())
        }
        ast::Value::Object(object) => {
            let member = |property: ast::ObjectProp<'_>| {
                let offset = Some(property.range.start.saturating_sub(added));
                (property.name.into_string(), Node { offset, ..convert(property.value, added) })
            };
            Kind::Map(object.properties.into_iter().map(member).collect())
        }
    };
    Node { offset, kind }
}

fn explain(error: &ParseError, text: &str, added: usize) -> Problem {
    use {ParseErrorKind as Error, ParseStringErrorKind as Escape};

    let offset = error.range().start.saturating_sub(added);
    let rest = text.get(offset..).unwrap_or("");
    let (cause, fix) = match error.kind() {
        Error::String(Escape::UnterminatedStringLiteral) => return python::unclosed_string(offset),
        Error::String(_) => {
            ("a backslash starts no known escape", r"in a Windows path, write each `\` as `\\`")
        }
        _ if rest.starts_with(['“', '”', '‘', '’']) => {
            ("a quotation mark is curly", "use straight ones")
        }
        _ if rest.starts_with("...") || rest.starts_with('…') => {
            ("`...` stands for something left out", "fill it in or remove it")
        }
        Error::ExpectedComma => ("a comma is missing", "add it"),
        Error::UnterminatedObject => ("this `{` is never closed", "add the `}`"),
        Error::UnterminatedArray => ("this `[` is never closed", "add the `]`"),
        Error::MultipleRootJsonValues => {
            ("more follows the end of the document", "check the braces, or merge the two parts")
        }
        Error::UnexpectedWord | Error::UnexpectedToken => {
            ("unexpected text", "put text in double quotes")
        }
        other => {
            let cause = other.to_string().to_lowercase();
            return Problem::error(Some(offset), format!("invalid JSON: {cause}"));
        }
    };
    Problem::error(Some(offset), format!("invalid JSON: {cause}")).fix(fix)
}
