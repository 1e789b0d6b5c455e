//! Cuts a result's content to a size, and says so.

use mcpweave_registry_core::{Json, Object};

use super::shape::text_of;

pub(super) fn text_block(text: &str) -> Json {
    Json::from(&Object::new().with("type", Json::string("text")).with("text", Json::string(text)))
}

/// The bytes of each text, and of the JSON of each other block.
pub(super) fn size(blocks: &[Json]) -> usize {
    blocks.iter().map(|block| text_of(block).map_or(block.text().len(), |text| text.len())).sum()
}

/// Keeps the blocks that fit, and the start of the first text that does not.
pub(super) fn truncate(blocks: &mut Vec<Json>, limit: usize) {
    let whole = size(blocks);
    if whole <= limit {
        return;
    }
    let note = format!("[truncated: the result has {whole} bytes, and the limit is {limit}]");
    let mut room = limit - note.len().min(limit / 2);
    blocks.retain_mut(|block| {
        let text = text_of(block);
        let bytes = text.as_ref().map_or(block.text().len(), String::len);
        if bytes <= room {
            room -= bytes;
            return true;
        }
        // Part of an image is of no use, and what follows it may be.
        let Some((text, members)) = text.zip(block.to_object()) else { return false };
        let start = &text[..text.floor_char_boundary(std::mem::take(&mut room))];
        *block = Json::from(&members.with("text", Json::string(start)));
        !start.is_empty()
    });
    blocks.push(text_block(&note));
}
