//! Made-up tools with the sizes and word frequencies of real ones.

use fastrand::Rng;
use mcpweave_fixture::{Script, Step};
use serde_json::{Map, Value, json};

use crate::upstream::Tool;

const VERBS: [&str; 8] = ["get", "list", "create", "update", "delete", "search", "send", "run"];
const VOCABULARY: f64 = 20_000.0;

/// By Zipf's law, so that the commonest words are in most tools.
fn words(rng: &mut Rng, count: usize) -> Vec<String> {
    const SYLLABLES: [&str; 12] =
        ["ba", "ko", "mi", "tu", "ra", "vo", "ni", "pa", "lu", "do", "fi", "zu"];
    let word = |_| {
        let mut rank = VOCABULARY.powf(rng.f64()) as usize;
        let mut word = String::from("h");
        while rank > 0 {
            word += SYLLABLES[rank % SYLLABLES.len()];
            rank /= SYLLABLES.len();
        }
        word + "k"
    };
    (0..count).map(word).collect()
}

/// The same for each `number`, and about 750 bytes.
pub(crate) fn tool(number: u64) -> Value {
    let rng = &mut Rng::with_seed(number);
    let verb = VERBS[rng.usize(..VERBS.len())];
    let name = format!("{verb}_{}_{number}", words(rng, 2).join("_"));
    let description = format!("{verb} {}. {}.", words(rng, 8).join(" "), words(rng, 24).join(" "));
    let parameter = |_| {
        (words(rng, 1).concat(), json!({"type": "string", "description": words(rng, 8).join(" ")}))
    };
    let properties: Map<_, _> = (0..4).map(parameter).collect();
    json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}})
}

/// A dozen words that ask for `tool`: those of its name, and its first sentence.
pub(crate) fn query(tool: &Value) -> String {
    let [name, description] =
        ["name", "description"].map(|key| tool[key].as_str().unwrap_or_default());
    format!("{} {}", name.replace('_', " "), description.split('.').next().unwrap_or_default())
}

/// A server with the echo tool, and others up to `count`.
pub(crate) fn script(count: u64) -> Script {
    let echo = Script::new().tool(Tool::Echo.name(), [Step::Echo]);
    (1..count).fold(echo, |all, number| all.raw_tool(&tool(number).to_string(), []))
}
