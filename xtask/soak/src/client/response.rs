//! Reading the gateway's responses, and how long they may take.

use std::time::Duration;

use anyhow::{Context, Error, Result};
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use mcpweave_fixture::wire;
use serde_json::Value;

use crate::gateway::{CALL_TIMEOUT, START_TIMEOUT, START_WAIT};

/// How long a busy machine may keep the gateway or the soak from running.
const SLACK: Duration = Duration::from_secs(4);

/// What a client waits for.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Wait {
    /// The first message for a request, whose service may have to start.
    First,
    /// Anything that needs no start.
    Further,
}

impl Wait {
    pub(super) fn deadline(self) -> Duration {
        match self {
            Wait::First => START_WAIT + START_TIMEOUT + CALL_TIMEOUT + SLACK,
            Wait::Further => CALL_TIMEOUT + SLACK,
        }
    }
}

/// The body of a response, or each of its events. Dropping it hangs up.
pub(super) type Messages<'a> = LocalBoxStream<'a, Result<Value>>;

pub(super) type Response = hyper::Response<wire::Body>;

pub(super) fn messages(response: Response) -> Messages<'static> {
    let status = response.status();
    let parse = move |text: wire::Fallible<String>| {
        let text = text.map_err(Error::from_boxed)?;
        serde_json::from_str(&text).with_context(|| format!("{status} with {text:.300}"))
    };
    wire::messages(response).map(parse).boxed_local()
}
