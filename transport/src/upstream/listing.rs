//! Fetching a server's lists, so that one bad item costs no more than itself.

use std::{collections::HashSet, time::Duration};

use mcpweave_registry_core::{CallError, Definition, Json, ListKind, Object};

use super::relay::Relay;
use crate::wire::{
    hop,
    message::{METHOD_NOT_FOUND, error_code},
    methods::List,
    mirrored,
};

/// A server can page for ever with ever new cursors.
const MAX_PAGES: usize = 10_000;
const MAX_LIST_BYTES: usize = 64 * 1024 * 1024;

/// All pages of one list, and how long the server says that they hold.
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
            match item.to_object().and_then(|item| definition(list.kind, item)) {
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

/// Mends what would make a strict client refuse the whole list, with every other server's tools.
fn definition(kind: ListKind, mut item: Object) -> Option<Definition> {
    drop_nulls(&mut item);
    if let Some(mut annotations) = item.get_object("annotations")
        && drop_nulls(&mut annotations)
    {
        item.set("annotations", Json::from(&annotations));
    }
    for field in ["arguments", "icons"] {
        let items = item.get(field).and_then(Json::to_items).unwrap_or_default();
        let mut objects: Vec<_> = items.iter().filter_map(Json::to_object).collect();
        if objects.iter_mut().map(drop_nulls).filter(|&dropped| dropped).count() > 0 {
            item.set(field, Json::array(&objects));
        }
    }
    if kind == ListKind::Tools {
        let schema = item.get_object("inputSchema").unwrap_or_default();
        if schema.get("type").is_none() {
            item.set("inputSchema", Json::from(&schema.with("type", Json::string("object"))));
        }
    }
    Definition::new(kind, item)
}

/// Returns whether there were any.
fn drop_nulls(object: &mut Object) -> bool {
    let before = object.iter().count();
    object.retain(|_, value| !value.is_null());
    object.iter().count() < before
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mended(kind: ListKind, text: &str) -> String {
        definition(kind, Object::parse(text).unwrap()).unwrap().body().to_string()
    }

    #[test]
    fn null_options_go_but_a_null_in_a_schema_stays() {
        assert_eq!(
            mended(
                ListKind::Tools,
                r#"{"name":"a","title":null,"annotations":{"title":null,"x":1},"inputSchema":{"type":"object","default":null}}"#
            ),
            r#"{"name":"a","annotations":{"x":1},"inputSchema":{"type":"object","default":null}}"#
        );
        assert_eq!(
            mended(ListKind::Prompts, r#"{"name":"a","arguments":[{"name":"b","required":null}]}"#),
            r#"{"name":"a","arguments":[{"name":"b"}]}"#
        );
    }

    #[test]
    fn a_tool_without_an_input_schema_gets_an_open_one() {
        let expected = r#"{"name":"a","inputSchema":{"type":"object"}}"#;
        assert_eq!(mended(ListKind::Tools, r#"{"name":"a"}"#), expected);
        assert_eq!(mended(ListKind::Tools, r#"{"name":"a","inputSchema":{}}"#), expected);
    }
}
