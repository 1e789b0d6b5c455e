//! Validates a call's arguments and converts them to the operation's variables.

use std::fmt::{self, Display};

use apollo_compiler::{
    Name,
    ast::Type,
    schema::{EnumType, InputObjectType},
};
use mcpweave_registry_core::{Json, Object, config::closest};

use super::{Input, InputTypes, JsonType, types::Named};

const MAX_DEPTH: usize = 64;
const MAX_PROBLEMS: usize = 10;
const MAX_LISTED: usize = 30;

/// Returns the variables, or an error with one line for each problem.
pub(super) fn variables(
    inputs: &[Input],
    types: &InputTypes,
    arguments: &Object,
) -> Result<Object, String> {
    let mut checker = Checker { types, problems: Vec::new() };
    checker.names(inputs, arguments);
    let mut variables = Object::new();
    for input in inputs {
        let path = Path { parent: None, step: Step::Key(&input.name), depth: 0 };
        let Some(value) = arguments.get(&input.name) else {
            if input.required {
                checker.missing(&path);
            }
            continue;
        };
        if let Some(wanted) = input.checked_as.filter(|_| !value.is_null()) {
            checker.expect(wanted, value, &path);
        }
        let value = match &input.ty {
            Some(ty) => checker.value(ty, value, &path),
            None => value.clone(),
        };
        variables.set(&input.name, value);
    }
    if checker.problems.is_empty() { Ok(variables) } else { Err(checker.problems.join("\n")) }
}

struct Checker<'a> {
    types: &'a InputTypes,
    problems: Vec<String>,
}

impl Checker<'_> {
    /// Rejects unknown and repeated arguments: a dropped one could be a mutation's `dry_run`.
    fn names(&mut self, inputs: &[Input], arguments: &Object) {
        let known = || inputs.iter().map(|input| input.name.as_str());
        // Cursor invents this argument for a tool that takes none.
        let is_filler = |key: &str| inputs.is_empty() && key == "random_string";
        let keys = arguments.iter().map(|(key, _)| key);
        let unknown = keys.filter(|key| !known().any(|name| name == *key) && !is_filler(key));
        for key in unknown.take(MAX_PROBLEMS) {
            self.problems.push(format!("unknown argument: {key:.80}; {}", advice(key, known())));
        }
        if let Some(key) = arguments.ambiguous_key(&[]) {
            self.problems.push(format!("repeated argument: {key:.80}"));
        }
    }

    /// Checks `value` and returns it for sending, unchanged except that an `Int` such as `5.0`
    /// loses its fraction.
    fn value(&mut self, ty: &Type, value: &Json, path: &Path<'_>) -> Json {
        if self.problems.len() >= MAX_PROBLEMS {
            return value.clone();
        } else if path.depth > MAX_DEPTH {
            self.invalid(path, format_args!("is nested deeper than the limit of {MAX_DEPTH}"));
        } else if value.is_null() {
            if ty.is_non_null() {
                self.invalid(path, "must not be null");
            }
        } else if ty.is_list() {
            // GraphQL takes a single item for a list of one.
            let Some(items) = value.to_items() else {
                return self.value(ty.item_type(), value, path);
            };
            let item = |(at, item)| self.value(ty.item_type(), item, &path.then(Step::Index(at)));
            return items.iter().enumerate().map(item).collect();
        } else {
            return self.named(ty, value, path).unwrap_or_else(|| value.clone());
        }
        value.clone()
    }

    /// Checks a value of a named type. Returns a replacement, or `None` to leave it as it is.
    fn named(&mut self, ty: &Type, value: &Json, path: &Path<'_>) -> Option<Json> {
        let named = self.types.named(ty.inner_named_type());
        if matches!(named, Named::Id) && JsonType::of(value) == Some(JsonType::Integer) {
            return None;
        }
        self.expect(self.types.json_type(ty)?, value, path)?;
        match named {
            Named::Int => self.int(value, path),
            Named::Enum(choice) => self.choice(choice, value, path),
            Named::Object(input) => self.object(input, &value.to_object()?, path),
            _ => None,
        }
    }

    fn expect(&mut self, wanted: JsonType, value: &Json, path: &Path<'_>) -> Option<()> {
        let found = JsonType::of(value)?;
        if wanted.includes(found) {
            return Some(());
        }
        let found = if found == JsonType::Number { "a fraction" } else { found.in_words() };
        self.invalid(path, format_args!("must be {}, not {found}", wanted.in_words()));
        None
    }

    fn int(&mut self, value: &Json, path: &Path<'_>) -> Option<Json> {
        let number: f64 = value.text().parse().ok()?;
        // Some servers have a wider `Int`, so the range is checked only if there is a schema.
        if self.types.has_schema && !(f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number) {
            self.invalid(path, format_args!("must be from {} to {}", i32::MIN, i32::MAX));
        }
        let is_spelled_as_float = value.text().contains(['.', 'e', 'E']);
        let is_exact = number.abs() < 2_f64.powi(53);
        (is_spelled_as_float && is_exact).then(|| serde_json::Value::from(number as i64).into())
    }

    fn choice(&mut self, choice: &EnumType, value: &Json, path: &Path<'_>) -> Option<Json> {
        let typed = value.as_str().unwrap_or_default();
        if !choice.values.contains_key(&*typed) {
            let advice = advice(&typed, choice.values.keys().map(Name::as_str));
            self.invalid(path, format_args!("cannot be {:.80}; {advice}", value.text()));
        }
        None
    }

    fn object(&mut self, input: &InputObjectType, given: &Object, path: &Path<'_>) -> Option<Json> {
        // With a duplicate key, the API might read a different value from the one checked here.
        if let Some(key) = given.ambiguous_key(&[]) {
            self.invalid(path, format_args!("has `{key:.80}` twice"));
            return None;
        }
        let mut checked = Object::new();
        for (key, value) in given.iter() {
            match input.fields.get(key) {
                Some(field) => {
                    checked.set(key, self.value(&field.ty, value, &path.then(Step::Key(key))))
                }
                None if self.problems.len() >= MAX_PROBLEMS => return None,
                None => {
                    let advice = advice(key, input.fields.keys().map(Name::as_str));
                    self.invalid(path, format_args!("has no field `{key:.80}`; {advice}"));
                }
            }
        }
        for field in input.fields.values().filter(|field| field.is_required()) {
            if given.get(&field.name).is_none() {
                self.missing(&path.then(Step::Key(&field.name)));
            }
        }
        let has_one = || given.iter().count() == 1 && given.iter().all(|(_, it)| !it.is_null());
        if input.directives.has("oneOf") && !has_one() {
            self.invalid(path, "must have exactly one field, which is not null");
        }
        Some((&checked).into())
    }

    fn missing(&mut self, path: &Path<'_>) {
        self.problems.push(format!("missing required argument: {path}"));
    }

    fn invalid(&mut self, path: &Path<'_>, complaint: impl Display) {
        self.problems.push(format!("invalid argument: {path} {complaint}"));
    }
}

fn advice<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.collect();
    match closest(typed, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "it takes none".into(),
        None if known.len() <= MAX_LISTED => format!("use one of `{}`", known.join("`, `")),
        None => "see the tool's input schema".into(),
    }
}

/// A path to an argument, such as `filter.and[0].name`. It is formatted only for an error.
struct Path<'a> {
    parent: Option<&'a Path<'a>>,
    step: Step<'a>,
    depth: usize,
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Path<'a> {
    fn then(&'a self, step: Step<'a>) -> Self {
        Self { parent: Some(self), step, depth: self.depth + 1 }
    }
}

impl Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.parent, &self.step) {
            (Some(parent), Step::Index(at)) => write!(f, "{parent}[{at}]"),
            (Some(parent), Step::Key(key)) => write!(f, "{parent}.{key}"),
            (None, Step::Key(key)) => f.write_str(key),
            (None, Step::Index(at)) => write!(f, "[{at}]"),
        }
    }
}
