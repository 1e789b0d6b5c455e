//! The twenty upstreams.

use mcpweave_fixture::Era::{self, Legacy, Modern};

use self::Transport::{Http, HttpStreaming, PerClient, Sse, Stdio, Stubborn, Wrapped};

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Transport {
    Stdio,
    /// Stdio, as the child of a shell script.
    Wrapped,
    /// Wrapped, and deaf to the end of its input: only a signal to its group ends it.
    Stubborn,
    /// Stdio, with a process for each client.
    PerClient,
    Http,
    /// Streamable HTTP that answers every request with an event stream.
    HttpStreaming,
    Sse,
}

pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) transport: Transport,
    pub(crate) era: Era,
    /// Whether it has tools that ask the caller for input.
    pub(crate) asks: bool,
}

const fn plain(name: &'static str, transport: Transport, era: Era) -> Kind {
    Kind { name, transport, era, asks: false }
}

const fn asking(name: &'static str, transport: Transport, era: Era) -> Kind {
    Kind { name, transport, era, asks: true }
}

pub(crate) const KINDS: &[Kind] = &[
    plain("stdio-legacy-a", Stdio, Legacy),
    plain("stdio-legacy-b", Stdio, Legacy),
    plain("stdio-modern-a", Stdio, Modern),
    plain("stdio-modern-b", Stdio, Modern),
    plain("wrapped-legacy", Wrapped, Legacy),
    plain("wrapped-modern", Wrapped, Modern),
    plain("stubborn", Stubborn, Legacy),
    plain("per-client-modern", PerClient, Modern),
    asking("asking-per-client", PerClient, Legacy),
    asking("asking-stdio-legacy", Stdio, Legacy),
    asking("asking-stdio-modern", Stdio, Modern),
    asking("asking-http-legacy", Http, Legacy),
    asking("asking-http-modern", Http, Modern),
    asking("asking-sse", Sse, Legacy),
    plain("http-legacy", Http, Legacy),
    plain("http-modern", Http, Modern),
    plain("streaming-legacy", HttpStreaming, Legacy),
    plain("streaming-modern", HttpStreaming, Modern),
    plain("sse-a", Sse, Legacy),
    plain("sse-b", Sse, Legacy),
];
