//! What tool definitions cost in a model's context.

use std::cmp::Reverse;

use mcpweave_registry_core::Definition;

/// Text is tokenized in chunks of this size. The tokenizer takes more than linear time on one
/// piece, and it treats a run of similar characters as one piece.
const CHUNK_BYTES: usize = 16 * 1024;

/// The token count of a list of tools, measured on the JSON that a client receives.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Cost {
    /// The total for all tools.
    pub tokens: usize,
    /// Each tool with its token count, largest first.
    pub tools: Vec<(Definition, usize)>,
}

impl Cost {
    /// The tokenizer used for counting. Other models' counts differ somewhat.
    pub const TOKENIZER: &str = "o200k_base";

    /// Counts tokens. The first call loads the vocabulary, which is slow, and keeps it in memory.
    pub fn of(tools: &[Definition]) -> Self {
        let mut tools: Vec<_> =
            tools.iter().map(|tool| (tool.clone(), tokens(&tool.body().to_string()))).collect();
        tools.sort_by_key(|(_, tokens)| Reverse(*tokens));
        Self { tokens: tools.iter().map(|(_, tokens)| tokens).sum(), tools }
    }

    /// Returns a message for each client whose tool limit this list exceeds.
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
