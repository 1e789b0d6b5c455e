use std::fs;

use mcpweave_config::{Environment, Reader, Source};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Map, Value, json};

use crate::{cases, read, report};

fn text() -> impl Strategy<Value = String> {
    let awkward = ["${A}", "$A", "True", "1.10", "// /*", "a'b\"c", r"C:\x64", "#", "\u{a0}", "\n"];
    prop_oneof!["[ -)+-~é天]{0,12}", select(awkward.to_vec()).prop_map(String::from)]
}

fn sound_entry() -> impl Strategy<Value = Value> {
    let local = ("[a-z./]{1,8}", vec(text(), 0..3), btree_map("[A-Z]{1,4}", text(), 0..3))
        .prop_map(|(command, args, env)| json!({"command": command, "args": args, "env": env}));
    let remote = ("[a-z/]{0,8}", btree_map("[a-z]{1,4}", "[!-)+-~]{0,8}", 0..3), any::<bool>())
        .prop_map(|(path, headers, disabled)| {
            json!({"url": format!("https://a/{path}"), "headers": headers, "disabled": disabled})
        });
    prop_oneof![local, remote]
}

/// Any client's keys, with values that may or may not suit them.
fn wild_entry() -> impl Strategy<Value = Value> {
    const KEYS: &str = "command cmd path args env envs env_keys env_vars envFile cwd url httpUrl \
        headers env_http_headers bearer_token_env_var requestOptions type transport enabled lazy \
        timeout startup tool_timeout_sec tools available_tools disabledTools trust autoApprove \
        description name base_dir bare_variables inherit_env graphql oauth _mcpstore other";
    let key = || select(KEYS.split(' ').collect::<Vec<_>>());
    let words = ["sse", "stdio", "https://a", "a b", "/a b -c", "'", "$A", "${file:a}", "A=b", ""];
    let leaf = prop_oneof![
        select(words.to_vec()).prop_map(Value::from),
        text().prop_map(Value::from),
        select(vec![json!(null), json!(true), json!(false), json!(0), json!(0.5), json!(5000)]),
    ];
    let value = leaf.prop_recursive(2, 6, 3, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(key(), inner, 0..3).prop_map(|members| json!(members)),
        ]
    });
    (sound_entry(), vec((key(), value), 0..3)).prop_map(|(mut entry, members)| {
        members.into_iter().for_each(|(key, value)| entry[key] = value);
        entry
    })
}

/// The value as Python's `str` prints it.
fn python(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::String(text) => {
            let text = text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n");
            format!("'{}'", text.replace('\u{a0}', r"\xa0"))
        }
        Value::Array(items) => format!("[{}]", joined(items.iter().map(python).collect())),
        Value::Object(map) => {
            let members = map.iter().map(|(k, v)| format!("{}: {}", python(&json!(k)), python(v)));
            format!("{{{}}}", joined(members.collect()))
        }
        other => other.to_string(),
    }
}

/// A real input with some pieces of syntax put in and some characters taken out.
fn damaged_input() -> impl Strategy<Value = String> {
    let mut paths = cases::inputs();
    paths.sort();
    let inputs: Vec<_> = paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let pieces = "{ } [ ] ( , : \" ' \\ \\x \\U /* # \n ``` ${ {env: &a *a <<: = 天 \u{feff} ://@";
    let edit = (any::<Index>(), 0..4_usize, select(pieces.split(' ').collect::<Vec<_>>()));
    (select(inputs), vec(edit, 1..4)).prop_map(|(input, edits)| {
        let mut characters: Vec<char> = input.chars().collect();
        for (at, removed, piece) in edits {
            let at = at.index(characters.len());
            characters.splice(at..characters.len().min(at + removed), piece.chars());
        }
        characters.into_iter().collect()
    })
}

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn every_shape_reads_alike(entries in btree_map("s[a-z天 ./]{0,6}", sound_entry(), 1..4)) {
        let wide = json!(entries);
        let expected = read(json!({"mcpServers": wide}));
        prop_assert_eq!(expected.services.len(), entries.len(), "{}", report(&expected));

        let mut list = Vec::new();
        for (name, mut entry) in entries {
            entry["name"] = name.into();
            list.push(entry);
        }
        let mut shapes = vec![json!({"mcpServers": wide}), json!({"servers": list}), wide];
        shapes.extend((list.len() == 1).then(|| list[0].clone()));
        shapes.push(list.into());
        for shape in shapes {
            let fenced = format!("Add this:\r\n```json\r\n{shape:#}\r\n```");
            let texts = [shape.to_string(), python(&shape), fenced].map(Source::from);
            for source in texts.into_iter().chain([shape.into()]) {
                prop_assert_eq!(&read(source).services, &expected.services);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn showing_and_adding_changes_nothing(entry in wild_entry()) {
        let reader = Reader::default().kinds(["graphql".to_owned()]);
        let first = reader.read(&json!({"mcpServers": {"a": entry}}).into()).services;
        let shown: Map<_, _> = first.iter().map(|s| (s.name.clone(), s.entry.to_value())).collect();
        let shown = json!({"mcpServers": shown}).to_string();
        let again = reader.base_dir("elsewhere").read(&shown.into());
        prop_assert_eq!(&again.services, &first, "{}", report(&again));
    }

    #[test]
    fn no_text_makes_the_reader_panic(text in prop_oneof![1 => any::<String>(), 5 => damaged_input()]) {
        let reading = read(text);
        prop_assert!(!reading.is_unreadable() || reading.has_errors());
        for diagnostic in &reading.diagnostics {
            prop_assert!(!diagnostic.to_string().contains(char::is_control));
        }
        for service in reading.services {
            prop_assert!(service.entry.to_masked_value().is_object());
            let _ = service.entry.resolve(&Environment::default());
        }
    }
}
