//! Guesses a remote server's transport from its URL.

use mcpweave_registry_core::config::{Remote, RemoteTransport};

/// Returns the transport to try first: the declared one, or SSE if a path segment is `sse`.
pub(super) fn transport(remote: &Remote) -> RemoteTransport {
    // Not parsed as a URL, since it may still hold variables.
    let before_query = remote.url.split(['?', '#']).next().unwrap_or_default();
    let host_and_path = before_query.split_once("://").map_or(before_query, |(_, rest)| rest);
    let mut segments = host_and_path.split('/').skip(1);
    remote.transport.unwrap_or(if segments.any(|segment| segment.eq_ignore_ascii_case("sse")) {
        RemoteTransport::Sse
    } else {
        RemoteTransport::StreamableHttp
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_segment_of_the_path_counts() {
        for (url, is_sse) in [
            ("https://example.com/v1/SSE/", true),
            ("${BASE}/sse?key=1", true),
            ("http://sse/mcp", false),
            ("https://example.com/ssearch", false),
            ("https://example.com/mcp?from=/sse#/sse", false),
        ] {
            assert_eq!(transport(&Remote::new(url)) == RemoteTransport::Sse, is_sse, "{url}");
        }
    }
}
