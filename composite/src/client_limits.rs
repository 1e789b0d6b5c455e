//! The limits that known clients put on the number of tools.

/// Each entry is a client, its limit, and what it does above the limit.
const CLIENT_LIMITS: [(&str, usize, &str); 4] = [
    ("Cursor", 40, "older versions leave out the rest"),
    ("Cursor", 80, "it warns of more"),
    ("Windsurf", 100, "it takes no more, from all servers together"),
    ("VS Code", 128, "it sends no more in one request"),
];

/// Returns a message for each client whose limit `count` exceeds.
pub(crate) fn beyond(count: usize) -> Vec<String> {
    let mut exceeded: Vec<_> = CLIENT_LIMITS.iter().rev().filter(|it| count > it.1).collect();
    exceeded.dedup_by_key(|(client, ..)| client);
    let sentence = |(client, limit, effect): &(_, _, _)| {
        format!("{count} tools are over {client}'s limit of {limit}: {effect}")
    };
    exceeded.into_iter().map(sentence).collect()
}
