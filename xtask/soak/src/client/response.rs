//! Reading the gateway's responses.

use anyhow::{Context, Error, Result};
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use mcpweave_fixture::wire;
use serde_json::Value;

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
