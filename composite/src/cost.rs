//! What tool definitions cost in a model's context.

use std::cmp::Reverse;

use mcpweave_registry_core::Definition;

/// The tokenizer's work on one piece of text grows faster than its length, and a run of one kind of
/// character is one piece.
const CHUNK_BYTES: usize = 16 * 1024;

/// The tokens of a list of tools, each as the JSON that a client gets.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Cost {
    /// Of them all.
    pub tokens: usize,
    /// Of each, largest first.
    pub tools: Vec<(Definition, usize)>,
}

impl Cost {
    /// The vocabulary that is counted in. Other models' counts differ somewhat.
    pub const TOKENIZER: &str = "o200k_base";

    /// The first use reads the vocabulary, which takes a moment and stays in memory.
    pub fn of(tools: &[Definition]) -> Self {
        let mut tools: Vec<_> =
            tools.iter().map(|tool| (tool.clone(), tokens(&tool.body().to_string()))).collect();
        tools.sort_by_key(|(_, tokens)| Reverse(*tokens));
        Self { tokens: tools.iter().map(|(_, tokens)| tokens).sum(), tools }
    }

    /// A sentence for each client that does not take this many tools.
    pub fn beyond_clients(&self) -> Vec<String> {
        crate::client_limits::beyond(self.tools.len())
    }
}

fn tokens(mut text: &str) -> usize {
    let mut count = 0;
    while !text.is_empty() {
        let chunk;
        (chunk, text) = text.split_at(text.floor_char_boundary(CHUNK_BYTES));
        count += tiktoken_rs::o200k_base_singleton().count_ordinary(chunk);
    }
    count
}
