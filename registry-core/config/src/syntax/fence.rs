//! A config inside a Markdown code block, with or without prose around it.

use super::{Node, Syntax, parse_as};
use crate::problem::Problem;

struct Block<'t> {
    label: &'t str,
    start: usize,
    end: usize,
}

/// Parses the one block that holds a document; `None` if no block could.
pub(super) fn parse(text: &str) -> Option<Result<Node, Problem>> {
    const MAX_BLOCKS: usize = 100;
    let (mut found, mut first_problem) = (None, None);
    for Block { label, start, end } in blocks(text).into_iter().take(MAX_BLOCKS) {
        let syntax = Syntax::named(label);
        if syntax.is_none() && !matches!(label, "" | "text" | "txt") {
            continue;
        }
        match parse_as(&text[start..end], syntax) {
            Ok(_) if found.is_some() => {
                return Some(Err(Problem::error(
                    Some(start),
                    "a second code block holds a config",
                )
                .fix("keep only the one that you want")));
            }
            Ok(mut root) => {
                root.move_offsets(start);
                found = Some(root);
            }
            Err(mut problem) => {
                problem.offset = Some(start + problem.offset.unwrap_or(0));
                first_problem.get_or_insert(problem);
            }
        }
    }
    found.map(Ok).or(first_problem.map(Err))
}

fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut open, mut offset) = (Vec::new(), None, 0);
    for line in text.split_inclusive('\n') {
        let trimmed = line.trim();
        if trimmed.starts_with("```") || trimmed.starts_with("~~~") {
            if let Some(block) = open.take() {
                blocks.push(Block { end: offset, ..block });
            } else {
                let mut words = trimmed.trim_start_matches(['`', '~', ' ']).split([' ', ':', '{']);
                let label = words.next().unwrap_or("");
                open = Some(Block { label, start: offset + line.len(), end: text.len() });
            }
        }
        offset += line.len();
    }
    blocks.extend(open);
    blocks
}
