//! Builds addresses in which a name can only ever be a name.

use maud::Render;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');

#[derive(Clone)]
pub(crate) struct Address {
    path: String,
    query: String,
}

impl Address {
    pub(crate) fn page(path: &'static str) -> Self {
        Self { path: format!("/ui{path}"), query: String::new() }
    }

    pub(crate) fn api(path: &'static str) -> Self {
        Self { path: format!("/api/v1{path}"), query: String::new() }
    }

    /// Adds a segment to the path.
    pub(crate) fn at(&self, segment: &str) -> Self {
        // A browser would resolve `.` and `..`. The API takes one tilde off such a name.
        let tilde = if matches!(segment.trim_start_matches('~'), "." | "..") { "~" } else { "" };
        Self {
            path: format!("{}/{tilde}{}", self.path, utf8_percent_encode(segment, ESCAPED)),
            ..self.clone()
        }
    }

    /// Adds a parameter, if it has a value.
    pub(crate) fn with(&self, name: &str, value: Option<impl ToString>) -> Self {
        let mut address = self.clone();
        if let Some(value) = value {
            address.query.push(if self.query.is_empty() { '?' } else { '&' });
            address.query +=
                &format!("{name}={}", utf8_percent_encode(&value.to_string(), ESCAPED));
        }
        address
    }
}

impl Render for Address {
    fn render_to(&self, buffer: &mut String) {
        self.path.render_to(buffer);
        self.query.render_to(buffer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place() {
        let address = Address::api("/services")
            .with("scope", Some("a&b=\""))
            .at("../x?y#z")
            .with("page", Some(2));

        assert_eq!(
            address.render().0,
            "/api/v1/services/..%2Fx%3Fy%23z?scope=a%26b%3D%22&amp;page=2"
        );
    }
}
