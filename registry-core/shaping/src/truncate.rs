//! Truncates a result's content to a size limit, and adds a note that says so.

use super::block::Block;

pub(super) fn size(blocks: &[Block]) -> usize {
    blocks.iter().map(Block::size).sum()
}

/// Keeps the blocks that fit, and the start of the first text that does not. Returns the note that
/// it added, if anything was truncated.
pub(super) fn truncate(blocks: &mut Vec<Block>, limit: usize) -> Option<String> {
    let sizes: Vec<_> = blocks.iter().map(Block::size).collect();
    let whole: usize = sizes.iter().sum();
    if whole <= limit {
        return None;
    }
    let note = format!("[truncated: the result has {whole} bytes, and the limit is {limit}]");
    let mut room = limit - note.len().min(limit / 2);
    for (block, bytes) in std::mem::take(blocks).into_iter().zip(sizes) {
        if bytes <= room {
            room -= bytes;
            blocks.push(block);
        // A partial image is useless, so it is dropped and leaves the room for later blocks.
        } else if let Some(start) = (room > 0).then(|| block.shortened(room)).flatten() {
            room = 0;
            blocks.push(start);
        }
    }
    blocks.push(Block::text(&note));
    Some(note)
}

#[cfg(test)]
mod tests {
    use mcpweave_json::Json;

    use super::*;

    #[test]
    fn a_text_with_half_a_surrogate_pair_is_cut_and_not_dropped() {
        let block = format!(r#"{{"type":"text","text":"\ud83d{}"}}"#, "x".repeat(400));
        let mut blocks = vec![Block::Encoded(Json::parse(block).unwrap())];
        truncate(&mut blocks, 200);
        assert!(blocks[0].string().unwrap().as_text().ends_with(&"x".repeat(100)));
        assert!(size(&blocks) <= 200);
    }
}
