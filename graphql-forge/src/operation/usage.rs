//! Looks up the schema's definitions of the places where an operation uses its variables.

use std::collections::HashMap;

use apollo_compiler::{
    ExecutableDocument, Name, Node,
    ast::{InputValueDefinition, Value},
    executable::{Operation, Selection},
};

use crate::schema::Schema;

/// Returns the value of each field argument in the operation, with that argument's definition.
pub(super) fn arguments<'a>(
    operation: &'a Operation,
    document: &'a ExecutableDocument,
) -> impl Iterator<Item = (&'a Node<Value>, &'a Node<InputValueDefinition>)> {
    operation.all_fields(document).flat_map(|field| {
        let given = field.arguments.iter();
        given.filter_map(|it| Some((&it.value, field.definition.argument_by_name(&it.name)?)))
    })
}

#[derive(Default)]
pub(crate) struct Usage {
    /// The first argument or input field that each variable fills.
    pub(crate) variables: HashMap<Name, Node<InputValueDefinition>>,
    /// The description of the top-level field, if there is only one.
    pub(crate) description: Option<String>,
}

impl Usage {
    pub(super) fn of(document: &ExecutableDocument, schema: &Schema) -> Self {
        let mut usage = Self::default();
        let top = document.operations.iter().map(|operation| &operation.selection_set);
        if let Some([Selection::Field(only)]) = top.map(|set| &set.selections[..]).next() {
            usage.description = only.definition.description.as_ref().map(String::from);
        }
        for operation in document.operations.iter() {
            for (value, filled) in arguments(operation, document) {
                usage.find(value, filled, schema);
            }
        }
        usage
    }

    fn find(&mut self, value: &Value, filled: &Node<InputValueDefinition>, schema: &Schema) {
        match value {
            Value::Variable(name) => {
                self.variables.entry(name.clone()).or_insert_with(|| filled.clone());
            }
            Value::List(items) => items.iter().for_each(|item| self.find(item, filled, schema)),
            Value::Object(members) => {
                let object = schema.get_input_object(filled.ty.inner_named_type());
                for (name, value) in members {
                    if let Some(field) = object.and_then(|object| object.fields.get(name)) {
                        self.find(value, field, schema);
                    }
                }
            }
            _ => {}
        }
    }
}
