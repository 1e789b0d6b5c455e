//! Truncates a result's content to a size limit, and adds a note that says so.

use mcpweave_registry_core::{Json, Object};

pub(super) fn text_block(text: &str) -> Json {
    Json::from(&Object::new().with("type", Json::string("text")).with("text", Json::string(text)))
}

/// Returns the total size in bytes: the text of text blocks, and the JSON of other blocks.
pub(super) fn size(blocks: &[Json]) -> usize {
    blocks.iter().map(|block| text_in(block).map_or(block.text().len(), |text| text.len())).sum()
}

/// Keeps the blocks that fit, and the start of the first text that does not. Returns the note that
/// it added, if anything was truncated.
pub(super) fn truncate(blocks: &mut Vec<Json>, limit: usize) -> Option<String> {
    let whole = size(blocks);
    if whole <= limit {
        return None;
    }
    let note = format!("[truncated: the result has {whole} bytes, and the limit is {limit}]");
    let mut room = limit - note.len().min(limit / 2);
    blocks.retain_mut(|block| {
        let text = text_in(block);
        let bytes = text.as_ref().map_or(block.text().len(), String::len);
        if bytes <= room {
            room -= bytes;
            return true;
        }
        // A partial image is useless, so drop it and leave the room for later blocks.
        let Some(text) = text else { return false };
        let start = &text[..text.floor_char_boundary(std::mem::take(&mut room))];
        *block = with_text(block, start);
        !start.is_empty()
    });
    blocks.push(text_block(&note));
    Some(note)
}

/// Returns the text of a text block or embedded resource, with unpaired surrogates replaced.
fn text_in(block: &Json) -> Option<String> {
    let block = block.to_object()?;
    let text = match block.get("resource") {
        Some(resource) => resource.to_object()?.get("text")?.clone(),
        None => block.get("text")?.clone(),
    };
    let bytes: serde_bytes::ByteBuf = text.to().ok().filter(|_| text.text().starts_with('"'))?;
    Some(String::from_utf8_lossy(&bytes).into())
}

fn with_text(holder: &Json, text: &str) -> Json {
    let members = holder.to_object().unwrap_or_default();
    Json::from(&match members.get("resource").map(|resource| with_text(resource, text)) {
        Some(resource) => members.with("resource", resource),
        None => members.with("text", Json::string(text)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_with_half_a_surrogate_pair_is_cut_and_not_dropped() {
        let block = format!(r#"{{"type":"text","text":"\ud83d{}"}}"#, "x".repeat(400));
        let mut blocks = vec![Json::parse(block).unwrap()];
        truncate(&mut blocks, 200);
        assert!(text_in(&blocks[0]).unwrap().ends_with(&"x".repeat(100)));
        assert!(size(&blocks) <= 200);
    }
}
