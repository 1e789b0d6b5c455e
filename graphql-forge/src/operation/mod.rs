//! One operation with the fragments that it needs, checked and ready to send.

mod advice;
mod literals;
mod notes;
mod text;
mod usage;

use std::collections::{HashMap, HashSet};

use apollo_compiler::{
    Name, Node,
    ast::{Definition, Document, Field, FragmentDefinition, OperationDefinition, Selection},
    collections::IndexMap,
    diagnostic::ToCliReport,
    parser::SourceSpan,
    validation::DiagnosticList,
};
use mcpweave_registry_core::config::{Diagnostic, Severity};

pub(crate) use self::{
    text::{Origin, Text},
    usage::Usage,
};
use crate::schema::Schema;

const MAX_FINDINGS: usize = 20;

/// The fragments of a folder's `.graphql` files, which any operation may use.
#[derive(Default)]
pub(crate) struct SharedFragments<'a>(HashMap<&'a str, Vec<&'a Text>>);

impl<'a> SharedFragments<'a> {
    pub(crate) fn add(&mut self, text: &'a Text) {
        for name in text.fragments.keys() {
            self.0.entry(name).or_default().push(text);
        }
    }
}

pub(crate) struct Operation<'a> {
    pub(crate) text: &'a Text,
    pub(crate) definition: &'a Node<OperationDefinition>,
    fragments: IndexMap<&'a Name, (&'a Node<FragmentDefinition>, &'a Text)>,
}

impl<'a> Operation<'a> {
    pub(crate) fn assemble(
        text: &'a Text,
        definition: &'a Node<OperationDefinition>,
        shared: &SharedFragments<'a>,
    ) -> Result<Self, Diagnostic> {
        if definition.operation_type.is_subscription() {
            let problem = Diagnostic::error("a subscription cannot be a tool");
            return Err(text.place(definition.location(), problem.with_fix("use a query")));
        }
        let mut fragments = IndexMap::default();
        let mut pending = vec![(&definition.selection_set, text)];
        while let Some((selections, within)) = pending.pop() {
            for selection in selections {
                match selection {
                    Selection::Field(field) => pending.push((&field.selection_set, within)),
                    Selection::InlineFragment(part) => pending.push((&part.selection_set, within)),
                    Selection::FragmentSpread(spread) => {
                        let name = &spread.fragment_name;
                        if !fragments.contains_key(name) {
                            let defined_in = find_fragment(name, [text, within], shared)
                                .map_err(|problem| within.place(name.location(), problem))?;
                            fragments.insert(name, (&defined_in.fragments[name], defined_in));
                            pending.push((&defined_in.fragments[name].selection_set, defined_in));
                        }
                    }
                }
            }
        }
        Ok(Self { text, definition, fragments })
    }

    /// Returns the GraphQL to send: the original text if it holds exactly the definitions needed,
    /// or else those definitions joined.
    pub(crate) fn source(&self) -> String {
        let all_own =
            self.fragments.values().all(|(_, defined_in)| std::ptr::eq(*defined_in, self.text));
        if all_own && self.text.document.definitions.len() == self.fragments.len() + 1 {
            return self.text.source.clone();
        }
        let fragments =
            self.fragments.values().map(|(it, defined_in)| defined_in.slice(it.location()));
        let parts = [self.text.slice(self.definition.location())].into_iter().chain(fragments);
        parts.map(str::trim).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn note(&self, span: Option<SourceSpan>) -> Option<String> {
        self.text.note(span)
    }

    /// Validates the operation. Without a schema, findings are only warnings, since the API may
    /// still accept it.
    pub(crate) fn validate(
        &self,
        schema: Option<&Schema>,
        findings: &mut Vec<Diagnostic>,
    ) -> Usage {
        let mut document = Document::new();
        document.definitions.push(self.definition.clone().into());
        document
            .definitions
            .extend(self.fragments.values().map(|(it, _)| Definition::from((*it).clone())));
        let mut report = |errors: DiagnosticList| {
            let errors = errors.iter().map(|it| (it.error.to_string(), it.error.location()));
            let reliable =
                errors.filter(|(message, _)| schema.is_some() || !advice::needs_schema(message));
            findings.extend(reliable.take(MAX_FINDINGS).map(|(message, location)| {
                let mut finding = advice::finding(&message, &self.definition.variables, schema);
                if schema.is_none() {
                    finding.severity = Severity::Warning;
                }
                self.place(location, finding)
            }));
            Usage::default()
        };
        match schema {
            Some(schema) => match document.to_executable_validate(schema) {
                Ok(valid) => {
                    let faults = literals::faults(&valid, schema).into_iter().take(MAX_FINDINGS);
                    findings.extend(faults.map(|(span, fault)| self.place(span, fault)));
                    Usage::of(&valid, schema)
                }
                Err(invalid) => report(invalid.errors),
            },
            None => {
                document.validate_standalone_executable().map_or_else(report, |()| Usage::default())
            }
        }
    }

    pub(crate) fn place(&self, span: Option<SourceSpan>, diagnostic: Diagnostic) -> Diagnostic {
        let mut texts = [self.text].into_iter().chain(self.fragments.values().map(|(_, it)| *it));
        match span.and_then(|span| texts.find(|text| text.holds(span))) {
            Some(text) => text.place(span, diagnostic),
            None => self.text.place(self.definition.location(), diagnostic),
        }
    }

    /// Returns the fields of one level, including those of each fragment that `enter` accepts.
    pub(crate) fn fields(
        &self,
        selections: impl IntoIterator<Item = &'a [Selection]>,
        mut enter: impl FnMut(&'a Name) -> bool,
    ) -> Vec<&'a Node<Field>> {
        let (mut pending, mut fields) = (Vec::from_iter(selections), Vec::new());
        while let Some(selections) = pending.pop() {
            for selection in selections {
                match selection {
                    Selection::Field(field) => fields.push(field),
                    Selection::InlineFragment(part) => pending.push(&part.selection_set),
                    Selection::FragmentSpread(spread) if enter(&spread.fragment_name) => {
                        let fragment = self.fragments.get(&spread.fragment_name);
                        pending.extend(fragment.map(|(it, _)| &it.selection_set[..]));
                    }
                    Selection::FragmentSpread(_) => {}
                }
            }
        }
        fields
    }

    /// Returns the operation's top-level fields.
    pub(crate) fn roots(&self) -> Vec<&'a Node<Field>> {
        self.fields([&self.definition.selection_set[..]], once_each())
    }

    /// Returns the fields directly within any of `parents`.
    pub(crate) fn children(&self, parents: &[&'a Node<Field>]) -> Vec<&'a Node<Field>> {
        self.fields(parents.iter().map(|field| &field.selection_set[..]), once_each())
    }
}

fn once_each<'a>() -> impl FnMut(&'a Name) -> bool {
    let mut seen = HashSet::new();
    move |name| seen.insert(name)
}

fn find_fragment<'a>(
    name: &Name,
    near: [&'a Text; 2],
    shared: &SharedFragments<'a>,
) -> Result<&'a Text, Diagnostic> {
    if let Some(text) = near.into_iter().find(|text| text.fragments.contains_key(name)) {
        return Ok(text);
    }
    match shared.0.get(name.as_str()).map(Vec::as_slice) {
        Some([first, others @ ..]) => {
            if others.iter().all(|other| other.fragments[name] == first.fragments[name]) {
                return Ok(first);
            }
            let message = format!("the fragment `{name}` has differing definitions in this folder");
            Err(Diagnostic::error(message).with_fix("rename one of them"))
        }
        _ => {
            let own = near.iter().flat_map(|text| text.fragments.keys()).map(Name::as_str);
            Err(Diagnostic::error(format!("there is no fragment `{name}`"))
                .with_fix("define it here, or in a .graphql file of this folder")
                .suggesting(name, own.chain(shared.0.keys().copied())))
        }
    }
}
