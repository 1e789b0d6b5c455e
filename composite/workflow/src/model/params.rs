//! A workflow's parameters: their schema, their defaults, and their validation.

use std::collections::BTreeMap;

use jsonschema::{ValidationError, Validator};
use mcpweave_registry_core::{
    Json, Object,
    config::{Diagnostic, closest},
};
use serde_json::{Map, Value, json};

use super::{Reference, secrets};

const MAX_ERRORS: usize = 10;

/// The parameters that a workflow's references name.
#[derive(Default)]
pub(super) struct ParamUse {
    /// Each parameter's name, and whether every run needs it.
    names: BTreeMap<String, bool>,
    /// Whether `$params` is also referenced as a whole.
    whole: bool,
}

impl ParamUse {
    pub(super) fn add(&mut self, reference: &Reference, is_optional: bool) {
        let name = reference.path.first().map(|first| format!("\"{}\"", first.key));
        match name.and_then(|name| serde_json::from_str(&name).ok()) {
            Some(name) => {
                *self.names.entry(name).or_default() |= !(is_optional || reference.optional);
            }
            None => self.whole = true,
        }
    }
}

pub struct Params {
    /// The tool's `inputSchema`.
    pub schema: Value,
    defaults: Vec<(String, Json)>,
    /// Set if the manifest has `inputs`. Types inferred from defaults are not enforced.
    validator: Option<Validator>,
    other_names: OtherNames,
}

/// What happens to a parameter that is not among the schema's `properties`.
#[derive(PartialEq)]
enum OtherNames {
    Refused,
    /// The schema allows others, so only one that looks like a typo is refused.
    Declared,
    /// A step takes `$params` whole, so its tool decides.
    PassedOn,
}

impl Params {
    pub(super) fn none() -> Self {
        Self::new(&Map::new(), None, ParamUse::default(), &mut |_, _| {})
    }

    /// Builds the schema and defaults. `report` receives each problem with its manifest key.
    pub(super) fn new(
        defaults: &Map<String, Value>,
        inputs: Option<Map<String, Value>>,
        used: ParamUse,
        report: &mut dyn FnMut(&str, Diagnostic),
    ) -> Self {
        let is_declared = inputs.is_some();
        let mut schema = Value::from(inputs.unwrap_or_default());
        if is_declared && let Err(error) = jsonschema::validator_for(&schema) {
            report(
                "inputs",
                Diagnostic::error(format!("`inputs` is not a valid JSON Schema: {error}")),
            );
        }
        if schema.get("type").is_some_and(|kind| kind != "object") {
            report("inputs", Diagnostic::error("the `type` of `inputs` must be `object`"));
        }
        schema["type"] = "object".into();

        let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
        for (name, default) in defaults {
            let property = properties.entry(name).or_insert_with(|| type_of(default));
            if let Some(property) = property.as_object_mut() {
                property.insert("default".into(), default.clone());
            }
        }
        let mut required = schema["required"].as_array().cloned().unwrap_or_default();
        let mut undeclared = used.names;
        undeclared.retain(|name, _| !properties.contains_key(name));
        for name in undeclared.keys().take(MAX_ERRORS) {
            let problem = Diagnostic::warning(format!("`$params.{name}` is not declared"))
                .suggesting(name, properties.keys().map(String::as_str));
            if is_declared || problem.fix.is_some() || name.contains([' ', '/']) {
                report("", problem);
            }
        }
        for (name, is_needed) in undeclared {
            let name_as_value = Value::from(name.as_str());
            if is_needed && !(is_declared && required.contains(&name_as_value)) {
                required.push(name_as_value);
            }
            properties.insert(name, json!({}));
        }
        let default_of = |name: &str| properties.get(name)?.get("default");
        required.retain(|name| name.as_str().and_then(default_of).is_none());
        let with_default = |name: &String| Some((name.clone(), default_of(name)?.clone().into()));
        let defaults: Vec<(String, Json)> = properties.keys().filter_map(with_default).collect();

        // Remove secret defaults, since anyone who can list tools sees the schema.
        for (name, property) in
            properties.iter_mut().filter_map(|(name, it)| Some((name, it.as_object_mut()?)))
        {
            property.retain(|key, value| {
                key != "default" || !secrets::has_secret(&json!({name: value}))
            });
        }
        schema["properties"] = properties.into();
        if let Some(schema) = schema.as_object_mut() {
            schema.shift_remove("required");
            schema.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
        }
        let validator = is_declared.then(|| jsonschema::validator_for(&schema).ok()).flatten();
        // A null default only means that there is no default, so it is not validated.
        let values = defaults.iter().filter(|(_, it)| !it.is_null());
        let values: Value =
            values.map(|(name, it)| (name, it.to::<Value>().unwrap_or_default())).collect();
        let errors = validator.iter().flat_map(|validator| validator.iter_errors(&values));
        for error in
            errors.filter(|error| !error.instance_path().as_str().is_empty()).take(MAX_ERRORS)
        {
            report(
                "params",
                Diagnostic::error(format!("the default of {}", error_message(&error))),
            );
        }
        let other_names = match (used.whole, declares_others(&schema)) {
            (true, _) => OtherNames::PassedOn,
            (false, true) => OtherNames::Declared,
            (false, false) => OtherNames::Refused,
        };
        Self { schema, defaults, validator, other_names }
    }

    pub fn has(&self, name: &str) -> bool {
        self.schema["properties"].get(name).is_some()
    }

    /// Rejects unknown parameters, since an ignored one could be the `dry_run` of a mutation.
    fn refuse_unknown_names(&self, given: &Object) -> Result<(), String> {
        let known = self.schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let known: Vec<_> = known.map(String::as_str).collect();
        // Cursor invents this argument for a tool that has no parameters.
        let is_filler = |name: &str| known.is_empty() && name == "random_string";
        let meant = |name: &str| closest(name, known.iter().copied()).filter(|it| it.len() > 2);
        let is_refused = |name: &&str| match self.other_names {
            OtherNames::Refused => !is_filler(name),
            OtherNames::Declared => meant(name).is_some_and(|meant| given.get(meant).is_none()),
            OtherNames::PassedOn => false,
        };
        let mut unknown = given.iter().map(|(name, _)| name).filter(|name| !self.has(name));
        let Some(name) = unknown.find(is_refused) else { return Ok(()) };
        let advice = match meant(name) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if known.is_empty() => "it takes none".into(),
            None => format!("it takes `{:.500}`", known.join("`, `")),
        };
        Err(format!("there is no parameter `{name:.80}`; {advice}"))
    }

    /// Validates `given`, and returns it with the defaults filled in.
    pub fn complete(&self, mut given: Object) -> Result<Json, String> {
        self.refuse_unknown_names(&given)?;
        for (name, default) in &self.defaults {
            if given.get(name).is_none() {
                given.set(name, default.clone());
            }
        }
        let required = self.schema["required"].as_array().into_iter().flatten();
        if let Some(name) = required.filter_map(Value::as_str).find(|it| given.get(it).is_none()) {
            return Err(format!("the parameter `{name}` is required"));
        }
        let given = Json::from(&given);
        let Some(validator) = &self.validator else { return Ok(given) };
        let mut value: Map<_, _> =
            given.to().map_err(|error| format!("the parameters: {error}"))?;
        value.retain(|name, argument| {
            !(argument.is_null()
                && self.defaults.iter().any(|(key, default)| key == name && default.is_null()))
        });
        let value = Value::from(value);
        let messages = validator.iter_errors(&value).take(MAX_ERRORS).map(|it| error_message(&it));
        match messages.collect::<Vec<_>>().join("; ") {
            messages if messages.is_empty() => Ok(given),
            messages => Err(messages),
        }
    }
}

/// Whether `schema` allows parameters besides its own `properties`.
fn declares_others(schema: &Value) -> bool {
    let mut parts =
        ["allOf", "anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    schema.get("additionalProperties").is_some_and(|it| *it != false)
        || ["patternProperties", "$ref"].iter().any(|key| schema.get(key).is_some())
        || parts.any(|part| part.get("properties").is_some() || declares_others(part))
}

/// Describes `error` without the value, since errors are recorded and parameters must not be.
fn error_message(error: &ValidationError<'_>) -> String {
    format!("params{}: {}", error.instance_path().as_str().replace('/', "."), error.masked())
}

fn type_of(default: &Value) -> Value {
    match default {
        Value::Null => json!({}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Number(number) if number.is_f64() => json!({"type": "number"}),
        Value::Number(_) => json!({"type": "integer"}),
        Value::String(_) => json!({"type": "string"}),
        // Some clients refuse an array's schema that has no `items`.
        Value::Array(_) => json!({"type": "array", "items": {}}),
        Value::Object(_) => json!({"type": "object"}),
    }
}
