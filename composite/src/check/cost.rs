//! Checks the number of tools and their cost in tokens.

use mcpweave_registry_core::{Definition, config::Diagnostic};

pub(super) fn notes(tools: &[Definition]) -> impl Iterator<Item = Diagnostic> + use<> {
    crate::client_limits::beyond(tools.len()).into_iter().map(Diagnostic::note)
}

#[cfg(feature = "tokens")]
pub(super) fn excess(tools: &[Definition], budget: usize, is_whole: bool) -> Option<Diagnostic> {
    let cost = Some(crate::Cost::of(tools)).filter(|cost| cost.tokens > budget)?;
    let largest =
        cost.tools.iter().take(3).map(|(tool, tokens)| format!("`{}` {tokens}", tool.key()));
    Some(Diagnostic::error(format!(
        "its tools cost {}{} tokens, over the budget of {budget} (the largest: {})",
        if is_whole { "" } else { "at least " },
        cost.tokens,
        largest.collect::<Vec<_>>().join(", ")
    )))
}

#[cfg(not(feature = "tokens"))]
pub(super) fn excess(_: &[Definition], _: usize, _: bool) -> Option<Diagnostic> {
    let problem = Diagnostic::error("this program cannot count tokens for the budget");
    Some(problem.with_fix("build it with the feature `tokens`"))
}
