//! Validates the values inside list and object literals, which apollo-compiler leaves unchecked.

use std::collections::{HashMap, HashSet};

use apollo_compiler::{
    ExecutableDocument, Name, Node,
    ast::{Type, Value, VariableDefinition},
    parser::SourceSpan,
};
use mcpweave_registry_core::config::Diagnostic;

use super::{advice, usage::arguments};
use crate::schema::Schema;

type Fault = (Option<SourceSpan>, Diagnostic);

pub(super) fn faults(document: &ExecutableDocument, schema: &Schema) -> Vec<Fault> {
    let mut faults = Vec::new();
    for operation in document.operations.iter() {
        let variables = operation.variables.iter().map(|it| (&it.name, &**it)).collect();
        let declared = &operation.variables;
        let mut checker = Checker { schema, declared, variables, faults: &mut faults };
        for (value, filled) in arguments(operation, document) {
            checker.value(value, Some(&filled.ty), filled.default_value.is_some());
        }
    }
    faults
}

struct Checker<'a> {
    schema: &'a Schema,
    declared: &'a [Node<VariableDefinition>],
    variables: HashMap<&'a Name, &'a VariableDefinition>,
    faults: &'a mut Vec<Fault>,
}

impl Checker<'_> {
    /// Checks `value` against the `wanted` type, which is `None` inside a custom scalar.
    fn value(&mut self, value: &Node<Value>, wanted: Option<&Type>, has_default: bool) {
        let fault = match &**value {
            Value::Variable(name) => self.variable(name, wanted, has_default),
            Value::List(items) => {
                let wanted = wanted.filter(|ty| ty.is_list()).map(Type::item_type);
                items.iter().for_each(|item| self.value(item, wanted, false));
                None
            }
            Value::Object(members) => self.object(members, wanted),
            _ => None,
        };
        self.faults.extend(fault.map(|fault| (value.location(), fault)));
    }

    fn variable(
        &self,
        name: &Name,
        wanted: Option<&Type>,
        has_default: bool,
    ) -> Option<Diagnostic> {
        let Some(variable) = self.variables.get(name) else {
            let message = format!("variable `${name}` is not defined");
            return Some(advice::finding(&message, self.declared, None));
        };
        let (own, wanted) = (&*variable.ty, wanted?);
        let may_be_left_out =
            has_default || variable.default_value.as_ref().is_some_and(|it| !it.is_null());
        let given = if may_be_left_out { own.clone().non_null() } else { own.clone() };
        (!given.is_assignable_to(wanted)).then(|| {
            let message =
                format!("variable `${name}` of type `{own}` stands where `{wanted}` is needed");
            Diagnostic::error(message).with_fix(format!("declare it as `{wanted}`"))
        })
    }

    fn object(
        &mut self,
        members: &[(Name, Node<Value>)],
        wanted: Option<&Type>,
    ) -> Option<Diagnostic> {
        let input = wanted.and_then(|ty| self.schema.get_input_object(ty.inner_named_type()));
        let one_of = input.filter(|input| input.directives.has("oneOf"));
        for (name, value) in members {
            let field = input.and_then(|input| input.fields.get(name));
            let wanted = field.map(|field| (*field.ty).clone());
            let wanted = wanted.map(|ty| if one_of.is_some() { ty.non_null() } else { ty });
            self.value(value, wanted.as_ref(), field.is_some_and(|it| it.default_value.is_some()));
        }
        let mut seen = HashSet::new();
        if let Some((name, _)) = members.iter().find(|(name, _)| !seen.insert(name)) {
            return Some(
                Diagnostic::error(format!("`{name}` is given twice")).with_fix("keep one"),
            );
        }
        let broken = one_of.filter(|_| !matches!(members, [(_, only)] if !only.is_null()))?;
        let problem = Diagnostic::error(format!("`{}` takes exactly one field", broken.name));
        Some(problem.with_fix("give one, which is not null"))
    }
}
