/// Returns how many literal bytes of an RFC 6570 `template` match `uri`, or `None` on a mismatch.
///
/// An expression matches any text. The server that owns the template makes the final decision.
pub fn fit(template: &str, uri: &str) -> Option<usize> {
    let mut parts = template.split('{');
    let start = parts.next()?;
    let mut rest = uri.strip_prefix(start)?;
    let mut literal_bytes = start.len();
    let mut literals = parts.map(|part| part.split_once('}').map_or(part, |(_, after)| after));
    let Some(end) = literals.next_back() else {
        return rest.is_empty().then_some(literal_bytes);
    };
    for literal in literals {
        rest = rest.split_once(literal)?.1;
        literal_bytes += literal.len();
    }
    rest.ends_with(end).then_some(literal_bytes + end.len())
}

/// Returns `template` without its variable names, which do not affect what it matches.
pub(super) fn shape(template: &str) -> String {
    let literals = template.split('{').map(|part| part.split_once('}').map_or(part, |(_, it)| it));
    literals.collect::<Vec<_>>().join("{}")
}

#[cfg(test)]
mod tests {
    use super::fit;

    #[test]
    fn the_literal_parts_must_appear_in_order() {
        assert_eq!(fit("db://{table}/rows/{id}", "db://users/rows/7"), Some(11));
        assert_eq!(fit("db://{+path}", "db://users/rows/7"), Some(5));
        assert_eq!(fit("db://{table}/schema", "db://users/rows/7"), None);
        assert_eq!(fit("db://users{?page}", "db://users"), Some(10));
        assert_eq!(fit("db://users", "db://users/7"), None);
        assert_eq!(fit("file:///{path}", "db://users"), None);
    }
}
