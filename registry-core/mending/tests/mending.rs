//! What is repaired, dropped and refused.

use mcpweave_mending::{Kind, Object, mend};

fn mended(kind: Kind, text: &str) -> Option<String> {
    let mut definition = Object::parse(text).unwrap();
    mend(kind, &mut definition).is_usable.then(|| definition.to_string())
}

#[test]
fn a_sound_definition_stays_the_same_to_the_byte() {
    let tool = r#"{"name":"a","inputSchema":{"type":"object", "maximum":123456789012345678901234567890},"novel":0.10}"#;
    assert_eq!(mended(Kind::Tool, tool).unwrap(), tool);
}

#[test]
fn what_has_one_meaning_is_rewritten_and_a_broken_optional_part_is_dropped() {
    let tool = r##"{"name":"a","title":null,"inputSchema":{"type":"object","required":"x"},"outputSchema":{"type":"object","$ref":"#/gone"}}"##;
    let expected = r#"{"name":"a","inputSchema":{"type":"object","required":["x"]}}"#;
    assert_eq!(mended(Kind::Tool, tool).unwrap(), expected);
}

#[test]
fn a_resource_without_a_name_is_named_by_its_uri() {
    assert_eq!(
        mended(Kind::Resource, r#"{"uri":"a:b"}"#).unwrap(),
        r#"{"uri":"a:b","name":"a:b"}"#
    );
    let template = mended(Kind::ResourceTemplate, r#"{"uriTemplate":"a:{b}"}"#);
    assert_eq!(template.unwrap(), r#"{"uriTemplate":"a:{b}","name":"a:{b}"}"#);
}

#[test]
fn a_tool_whose_arguments_are_no_object_is_unusable() {
    assert_eq!(mended(Kind::Tool, r#"{"name":"a","inputSchema":{"type":"string"}}"#), None);
}
