//! Fetches a server's lists, skipping invalid items instead of failing the whole list.

use std::{collections::HashSet, time::Duration};

use mcpweave_jsonrpc::message::{METHOD_NOT_FOUND, error_code};
use mcpweave_registry_core::{CallError, Definition, Json, ListKind, Object};

use super::relay::Relay;
use crate::protocol::{hop, methods::List, mirrored};

/// A server could return new cursors forever.
const MAX_PAGES: usize = 10_000;
const MAX_LIST_BYTES: usize = 64 * 1024 * 1024;

/// Fetches all pages of a list. Returns the items and the shortest TTL that the server gave.
pub(super) async fn fetch(
    relay: &Relay,
    list: &List,
) -> Result<(Vec<Definition>, Duration), CallError> {
    let (log, mut ttl) = (&relay.inbound.log, Duration::MAX);
    let (mut definitions, mut keys) = (Vec::new(), HashSet::new());
    let (mut params, mut cursors, mut bytes) = (Object::new(), HashSet::new(), 0);
    loop {
        let page = match relay.send(list.method, params).await {
            // Many servers declare resources and have no method for templates.
            Err(CallError::Refused(error)) if error_code(&error) == Some(METHOD_NOT_FOUND) => break,
            page => page?,
        };
        bytes += page.text_len();
        ttl = ttl.min(Duration::from_millis(
            page.get(hop::TTL).and_then(|it| it.to().ok()).unwrap_or(0),
        ));
        for item in page.get(list.field).and_then(Json::to_items).unwrap_or_default() {
            match item.to_object().and_then(|item| Definition::new(list.kind, item)) {
                Some(found) if keys.insert(found.key().to_owned()) => definitions.push(found),
                Some(_) => {}
                None => log.warn(format_args!(
                    "left out a {} that has no `{}`",
                    list.kind.noun(),
                    list.kind.key_field()
                )),
            }
        }
        let more = |cursor: &&Json| !cursor.is_null() && cursor.text() != r#""""#;
        let Some(cursor) = page.get("nextCursor").filter(more) else { break };
        if !cursors.insert(cursor.to_string()) {
            log.warn(format_args!("`{}` repeated a cursor, so the list ends there", list.method));
            break;
        }
        if cursors.len() >= MAX_PAGES || bytes >= MAX_LIST_BYTES {
            log.warn(format_args!(
                "`{}` passed the limit of {MAX_PAGES} pages or {MAX_LIST_BYTES} bytes, so the list \
                 ends there",
                list.method
            ));
            break;
        }
        params = Object::new().with("cursor", cursor.clone());
    }
    if list.kind == ListKind::Tools && relay.wire.mirrors_arguments() {
        let refuse = |tool: &Definition, reason| {
            log.warn(format_args!("left out the tool `{}`: {reason}", tool.key()))
        };
        definitions
            .retain(|tool| mirrored::of(tool).map_err(|reason| refuse(tool, reason)).is_ok());
    }
    Ok((definitions, ttl))
}
