//! Shows a tool's result as a client would, but with every text as text.

use axum::{Extension, Json};
use maud::{Markup, html};
use mcpweave_registry_core::{Caller, Object};

use crate::{
    api::{
        common::{Body, Name, Params},
        scope::InScope,
        tools::{ToolCall, ToolResult, call_tool},
    },
    failure::Result,
    html::{Tone, badge, card, duration, json_block, size},
    state::App,
};

const MAX_TEXT_BYTES: usize = 256 * 1024;
const MAX_BLOCKS: usize = 200;

pub(super) async fn result(
    app: App,
    name: Name,
    place: Params<InScope>,
    caller: Extension<Caller>,
    call: Body<ToolCall>,
) -> Result<Markup> {
    let Json(ToolResult { result, duration_ms, arguments }) =
        call_tool(app, name, place, caller, call).await?;
    let content = result.get("content").and_then(|it| it.to_items()).unwrap_or_default();
    let outcome = html! {
        span.muted { (duration(duration_ms)) " · " (size(result.text_len() as u64)) }
        @if result.is_error() { (badge(Tone::Bad, "error")) } @else { (badge(Tone::Good, "ok")) }
    };
    Ok(card(
        "Result",
        outcome,
        html! {
            div.body.fields {
                @for item in content.iter().take(MAX_BLOCKS) { (block(&item.to_object().unwrap_or_default())) }
                @if content.len() > MAX_BLOCKS { p.hint { "Only the first " (MAX_BLOCKS) " blocks are shown." } }
                @match result.get("structuredContent") {
                    Some(structured) => details open[content.is_empty()] { summary { "Structured content" } (json_block(structured.text())) },
                    None => @if content.is_empty() { p.muted { "It returned no content." } },
                }
                details { summary { "The arguments that were sent" } (json_block(arguments.text())) }
                details { summary { "The raw result" } (json_block(&result.to_string())) }
            }
        },
    ))
}

fn text(text: &str) -> Markup {
    let shown = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    html! {
        // A browser drops the first line break in this element.
        pre tabindex="0" { "\n" (shown) }
        @if shown.len() < text.len() { p.hint { "Only the first " (size(shown.len() as u64)) " of " (size(text.len() as u64)) " are shown." } }
    }
}

fn block(block: &Object) -> Markup {
    let resource = block.get_object("resource").unwrap_or_default();
    let media = |family: &str| {
        let (kind, data) = (block.get_str("mimeType")?, block.get_str("data")?);
        let is_plain =
            kind.strip_prefix(family)?.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        is_plain.then(|| format!("data:{kind};base64,{data}"))
    };
    html! {
        @if let Some(content) = block.get_str("text") {
            (text(&content))
        } @else if let Some(source) = media("image/") {
            img.result src=(source) alt="An image that the tool returned";
        } @else if let Some(source) = media("audio/") {
            audio controls src=(source) {}
        } @else if let Some(content) = resource.get_str("text") {
            p { code { (resource.get_str("uri").unwrap_or_default()) } }
            (text(&content))
        } @else {
            (json_block(&block.to_string()))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_plain_media_is_embedded() {
        let shown = |kind: &str| {
            block(
                &Object::try_from(json!({"type": "image", "mimeType": kind, "data": "AA"}))
                    .unwrap(),
            )
            .0
        };

        assert!(shown("image/png").contains(r#"src="data:image/png;base64,AA""#));
        for kind in ["image/svg+xml", "text/html", "image/png,<b>"] {
            assert!(shown(kind).starts_with("<pre"), "{kind}");
        }
    }
}
