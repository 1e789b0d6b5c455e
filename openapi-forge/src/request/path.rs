//! An operation's path, with its placeholders.

use percent_encoding::percent_decode_str;

enum Piece {
    Literal(String),
    Placeholder(String),
}

pub(crate) struct PathTemplate {
    segments: Vec<Vec<Piece>>,
    /// Some specs tell the operations of one path apart by a query, as in `/bucket?acl`.
    query: Option<String>,
}

impl PathTemplate {
    pub(crate) fn parse(written: &str) -> Result<Self, String> {
        // A fragment only makes a path's key unique.
        let written = written.split('#').next().unwrap_or_default();
        let (path, query) =
            written.split_once('?').map_or((written, None), |(path, it)| (path, Some(it)));
        let path = path.trim_end_matches('{');
        let segments = path.strip_prefix('/').unwrap_or(path).split('/').map(pieces);
        // The pairs with placeholders only repeat the operation's parameters.
        let fixed =
            query.into_iter().flat_map(|it| it.split('&')).filter(|it| !it.contains(['{', '}']));
        let query = Some(fixed.collect::<Vec<_>>().join("&")).filter(|query| !query.is_empty());
        Ok(Self { segments: segments.collect::<Result<_, _>>()?, query })
    }

    /// Removes the marks with which some specs say that a placeholder may span segments.
    pub(crate) fn plain_name(name: &str) -> &str {
        name.trim_matches(['+', '*'])
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().flatten().filter_map(|piece| match piece {
            Piece::Placeholder(name) => Some(name.as_str()),
            Piece::Literal(_) => None,
        })
    }

    pub(super) fn query(&self) -> Option<&str> {
        self.query.as_deref()
    }

    /// Returns each segment in lower case, with `*` for its placeholders.
    pub(super) fn patterns(&self) -> impl Iterator<Item = String> {
        self.segments.iter().map(|pieces| spelled(pieces, |_| "*").to_lowercase())
    }

    /// Returns the path with these `values`, which are already encoded.
    pub(super) fn fill(&self, values: &[(&str, String)]) -> Result<String, String> {
        let value =
            |name: &str| values.iter().find(|(known, _)| *known == name).map_or("", |it| &it.1);
        let mut path = String::new();
        for pieces in &self.segments {
            let segment = spelled(pieces, value);
            // Some proxies decode `%2F` before they resolve `..`, and Tomcat ignores what follows `;`.
            let decoded = percent_decode_str(&segment).decode_utf8_lossy();
            let mut steps = decoded.split(['/', '\\']).filter_map(|step| step.split(';').next());
            let leaves = segment.is_empty() || decoded == "." || steps.any(|step| step == "..");
            if let Some(Piece::Placeholder(name)) =
                pieces.iter().find(|it| matches!(it, Piece::Placeholder(_)))
                && leaves
            {
                return Err(format!(
                    "`{name:.80}` would lead to another path: it is empty or `.`, or has `..`"
                ));
            }
            path.extend(["/", &segment]);
        }
        Ok(path)
    }
}

fn spelled<'p>(pieces: &'p [Piece], value: impl Fn(&str) -> &'p str) -> String {
    let spell = |piece: &'p Piece| match piece {
        Piece::Literal(text) => text.as_str(),
        Piece::Placeholder(name) => value(name),
    };
    pieces.iter().map(spell).collect()
}

fn pieces(mut segment: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some((literal, rest)) = segment.split_once('{') {
        let name;
        (name, segment) = rest.split_once('}').ok_or("its path has a `{` that is not closed")?;
        pieces.push(Piece::Literal(literal.into()));
        pieces.push(Piece::Placeholder(PathTemplate::plain_name(name).into()));
    }
    pieces.push(Piece::Literal(segment.into()));
    pieces.retain(|piece| !matches!(piece, Piece::Literal(text) if text.is_empty()));
    Ok(pieces)
}
