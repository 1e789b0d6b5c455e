//! The types that the protocol gives to the fields of a definition.

use mcpweave_json::{Json, Object};

use crate::Kind;

enum Type {
    Text,
    Flag,
    Number,
    /// A number from 0 to 1.
    Fraction,
    Timestamp,
    AnyObject,
    OneOf(&'static [&'static str]),
    List(&'static Type),
    Record {
        required: Option<&'static str>,
        fields: Fields,
    },
}

type Fields = &'static [(&'static str, Type)];

const fn record(fields: Fields) -> Type {
    Type::Record { required: None, fields }
}

const ICON: Type = Type::Record {
    required: Some("src"),
    fields: &[
        ("src", Type::Text),
        ("mimeType", Type::Text),
        ("sizes", Type::List(&Type::Text)),
        ("theme", Type::OneOf(&["light", "dark"])),
    ],
};

const COMMON: Fields = &[
    ("name", Type::Text),
    ("title", Type::Text),
    ("description", Type::Text),
    ("icons", Type::List(&ICON)),
    ("_meta", Type::AnyObject),
];

const TOOL: Fields = &[
    (
        "annotations",
        record(&[
            ("title", Type::Text),
            ("readOnlyHint", Type::Flag),
            ("destructiveHint", Type::Flag),
            ("idempotentHint", Type::Flag),
            ("openWorldHint", Type::Flag),
        ]),
    ),
    ("execution", record(&[("taskSupport", Type::OneOf(&["required", "optional", "forbidden"]))])),
    ("outputSchema", Type::AnyObject),
];

const PROMPT: Fields = &[(
    "arguments",
    Type::List(&Type::Record {
        required: Some("name"),
        fields: &[("name", Type::Text), ("description", Type::Text), ("required", Type::Flag)],
    }),
)];

const RESOURCE: Fields = &[
    ("mimeType", Type::Text),
    ("size", Type::Number),
    (
        "annotations",
        record(&[
            ("audience", Type::List(&Type::OneOf(&["user", "assistant"]))),
            ("priority", Type::Fraction),
            ("lastModified", Type::Timestamp),
        ]),
    ),
];

pub(crate) fn mend(kind: Kind, item: &mut Object, problems: &mut Vec<String>) {
    let own = match kind {
        Kind::Tool => TOOL,
        Kind::Prompt => PROMPT,
        Kind::Resource | Kind::ResourceTemplate => RESOURCE,
    };
    for fields in [COMMON, own] {
        mend_record(item, fields, problems);
    }
    let uri_field = if kind == Kind::ResourceTemplate { "uriTemplate" } else { "uri" };
    if item.get("name").is_none()
        && let Some(uri) = item.get(uri_field).cloned()
    {
        item.set("name", uri);
    }
}

fn mend_record(object: &mut Object, fields: Fields, problems: &mut Vec<String>) {
    // Many servers write null for an absent field.
    object.retain(|_, value| !value.is_null());
    for (name, expected) in fields {
        let Some(value) = object.get(name).cloned() else { continue };
        match expected.fit(name, &value, problems) {
            Some(fitting) if fitting == value => {}
            Some(fitting) => object.set(name, fitting),
            None => _ = object.remove(name),
        }
    }
}

impl Type {
    /// Converts `value` to this type, or returns `None` if it must be dropped. `name` is its field.
    fn fit(&self, name: &str, value: &Json, problems: &mut Vec<String>) -> Option<Json> {
        let (text, unquoted) = (value.text(), value.text().trim_matches('"'));
        let kept_if = |fits: bool| fits.then(|| value.clone());
        let number = || Json::parse(unquoted).ok().zip(unquoted.parse::<f64>().ok());
        let fitting = match self {
            Self::Text => kept_if(text.starts_with('"')),
            Self::Flag => unquoted.parse().ok().map(|it| serde_json::Value::Bool(it).into()),
            Self::Number => number().filter(|(_, it)| it.is_finite()).map(|(json, _)| json),
            Self::Fraction => {
                number().filter(|(_, it)| (0.0..=1.0).contains(it)).map(|(json, _)| json)
            }
            Self::Timestamp => kept_if(is_timestamp(unquoted)),
            Self::AnyObject => kept_if(value.is_object()),
            Self::OneOf(choices) => kept_if(choices.contains(&unquoted)),
            Self::List(item) => {
                let given = value.to_items().unwrap_or_else(|| vec![value.clone()]);
                let items: Vec<_> =
                    given.iter().filter_map(|it| item.fit(name, it, problems)).collect();
                let is_unchanged = items == given && text.starts_with('[');
                kept_if(is_unchanged).or_else(|| Some(items.into_iter().collect()))
            }
            Self::Record { required, fields } => value.to_object().and_then(|given| {
                let mut object = given.clone();
                mend_record(&mut object, fields, problems);
                let is_whole = required.is_none_or(|name| object.get(name).is_some());
                is_whole.then(|| kept_if(object == given).unwrap_or_else(|| Json::from(&object)))
            }),
        };
        if fitting.is_none() {
            problems.push(format!("dropped a value of `{name}` that has the wrong type"));
        }
        fitting
    }
}

/// Checks for an RFC 3339 timestamp with an upper-case `T`, an offset and no leap second.
fn is_timestamp(text: &str) -> bool {
    let is_offset = |offset: &str| {
        let clock = offset.strip_prefix(['+', '-']).filter(|clock| clock.len() == 5);
        clock.is_some_and(|it| humantime::parse_rfc3339(&format!("2000-01-01T{it}:00Z")).is_ok())
    };
    let with_offset = text.split_at_checked(text.len().saturating_sub(6));
    let local = text.strip_suffix('Z').or(with_offset.filter(|it| is_offset(it.1)).map(|it| it.0));
    local.is_some_and(|local| {
        local.get(17..19) != Some("60")
            && local.ends_with(|last: char| last.is_ascii_digit())
            && humantime::parse_rfc3339(&format!("{local}Z")).is_ok()
    })
}
