//! Sorts media types by how their content is handled.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Media {
    // Of a request's media types, the first in this order is used.
    Json,
    Form,
    Multipart,
    Text,
    Binary,
}

impl Media {
    pub(crate) fn of(media_type: &str) -> Self {
        const TEXTS: [&str; 11] = [
            "csv",
            "graphql",
            "javascript",
            "json-seq",
            "jsonl",
            "jsonlines",
            "jwt",
            "ndjson",
            "sql",
            "xml",
            "yaml",
        ];
        let essence = Self::essence(media_type);
        let (kind, subtype) = essence.split_once('/').unwrap_or(("", &essence));
        let format = subtype.rsplit('+').next().unwrap_or_default().trim_start_matches("x-");
        match (kind, format) {
            _ if format == "json" || format.starts_with("amz-json") => Self::Json,
            ("application", "www-form-urlencoded") => Self::Form,
            ("multipart", "form-data") => Self::Multipart,
            _ if kind == "text" || TEXTS.contains(&format) => Self::Text,
            _ => Self::Binary,
        }
    }

    /// Returns a media type in lower case, without its parameters.
    pub(crate) fn essence(media_type: &str) -> String {
        media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }
}
