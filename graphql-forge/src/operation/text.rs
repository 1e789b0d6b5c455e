//! GraphQL source text, and the mapping from a span in it back to a file and line.

use std::{collections::HashMap, path::PathBuf};

use apollo_compiler::{
    Name, Node,
    ast::{Definition, Document, FragmentDefinition, OperationDefinition},
    diagnostic::ToCliReport,
    parser::{Parser, SourceSpan},
};
use mcpweave_registry_core::config::{Diagnostic, Parsed};

use super::{
    MAX_FINDINGS, advice,
    notes::{self, Notes},
};
use crate::{files::at_offset, schema::Schema};

const MAX_NESTING: usize = 64;

pub(crate) enum Origin {
    /// The `query` of a YAML tool file.
    Query(Parsed),
    File(PathBuf),
    /// The argument of an exploring tool.
    Argument,
}

pub(crate) struct Text {
    origin: Origin,
    pub(super) source: String,
    pub(super) document: Document,
    pub(super) fragments: HashMap<Name, Node<FragmentDefinition>>,
    notes: Notes,
}

impl Text {
    pub(crate) fn parse(written: &str, origin: Origin) -> Result<Self, Diagnostic> {
        let (source, notes) = notes::take(written);
        let parsed = Parser::new().recursion_limit(MAX_NESTING).parse_ast(&source, "");
        let document = parsed.map_err(|broken| {
            // Report only the first syntax error, since it usually causes the later ones.
            let first = broken.errors.iter().next();
            let message = first.as_ref().map(|first| first.error.to_string()).unwrap_or_default();
            let problem = Diagnostic::error(match message.contains("recursion limit") {
                true => format!("the operation is nested deeper than the limit of {MAX_NESTING}"),
                false => format!("GraphQL {message:.200}"),
            });
            origin.place(written, first.and_then(|first| first.error.location()), problem)
        })?;
        let mut fragments = HashMap::new();
        for fragment in document.definitions.iter().filter_map(Definition::as_fragment_definition) {
            let name = &fragment.name;
            if fragments.insert(name.clone(), fragment.clone()).is_some_and(|it| it != *fragment) {
                let problem = Diagnostic::error(format!("the fragment `{name}` is defined twice"));
                return Err(origin.place(written, name.location(), problem.with_fix("keep one")));
            }
        }
        Ok(Self { origin, source, document, fragments, notes })
    }

    pub(crate) fn operations(&self) -> impl Iterator<Item = &Node<OperationDefinition>> {
        self.document.definitions.iter().filter_map(Definition::as_operation_definition)
    }

    /// Reports unknown types and fields in the fragments, even in those that no operation uses.
    pub(crate) fn check_fragments(&self, schema: &Schema) -> Vec<Diagnostic> {
        let mut document = Document::new();
        document.definitions.extend(self.fragments.values().cloned().map(Definition::from));
        let Err(broken) = document.to_executable(schema) else { return Vec::new() };
        let findings = broken.errors.iter().take(MAX_FINDINGS).map(|problem| {
            let finding = advice::finding(&problem.error.to_string(), &[], Some(schema));
            self.place(problem.error.location(), finding)
        });
        findings.collect()
    }

    pub(crate) fn place(&self, span: Option<SourceSpan>, diagnostic: Diagnostic) -> Diagnostic {
        self.origin.place(&self.source, span, diagnostic)
    }

    /// Returns the comment or description of the operation or variable at `span`.
    pub(super) fn note(&self, span: Option<SourceSpan>) -> Option<String> {
        self.notes.get(&span?.offset()).cloned()
    }

    pub(super) fn holds(&self, span: SourceSpan) -> bool {
        self.document.sources.contains_key(&span.file_id())
    }

    pub(super) fn slice(&self, span: Option<SourceSpan>) -> &str {
        span.and_then(|span| self.source.get(span.offset()..span.end_offset())).unwrap_or_default()
    }
}

impl Origin {
    fn place(&self, source: &str, span: Option<SourceSpan>, diagnostic: Diagnostic) -> Diagnostic {
        let offset = span.map_or(0, |span| span.offset());
        match self {
            Self::Query(file) => file.place_within("query", offset, diagnostic),
            Self::File(path) => at_offset(source, offset, diagnostic.in_file(path)),
            Self::Argument => at_offset(source, offset, diagnostic),
        }
    }
}
