//! Checks an operation that a model wrote, before anything is sent.

use apollo_compiler::ast::Selection;
use mcpweave_registry_core::config::Diagnostic;

use super::Explorer;
use crate::{
    operation::{Operation, Origin, SharedFragments, Text},
    settings::Settings,
    tool::{Compiler, Tool, ToolFile},
};

const MAX_BYTES: usize = 16 * 1024;
const MAX_DEPTH: usize = 12;
/// A field or fragment counts each time that it is used.
const MAX_FIELDS: usize = 500;

impl Explorer {
    pub(super) fn compile(
        &self,
        written: &str,
        is_mutation: bool,
        settings: &Settings,
    ) -> Result<Tool, String> {
        if written.len() > MAX_BYTES {
            return Err(
                "the operation is over the limit of 16 KiB; put long values in `variables`".into(),
            );
        }
        let text = Text::parse(written, Origin::Argument).map_err(|problem| problem.to_string())?;
        let [definition] = text.operations().collect::<Vec<_>>()[..] else {
            return Err("give exactly one operation".into());
        };
        if definition.operation_type.is_mutation() != is_mutation {
            return Err(match (is_mutation, self.allows_writes) {
                (true, _) => "this is not a mutation; use the tool `query`",
                (false, true) => "this is a mutation; use the tool `mutate`",
                (false, false) => "this is a mutation, and this API is served for reading only",
            }
            .into());
        }
        let operation = Operation::assemble(&text, definition, &SharedFragments::default());
        let operation = operation.map_err(|problem| problem.to_string())?;
        check_size(&operation, &definition.selection_set, 1, &mut 0)?;

        let compiler = Compiler { settings, schema: Some(&self.schema), types: self.types.clone() };
        let mut findings = Vec::new();
        let tool = compiler.compile(ToolFile::named("query".into()), &operation, &mut findings);
        tool.ok_or_else(|| self.explain(findings))
    }

    fn explain(&self, mut findings: Vec<Diagnostic>) -> String {
        // A field whose only subfield is unknown is also reported as having none.
        let is_unknown_field = |it: &Diagnostic| it.message.contains("does not have a field");
        if findings.iter().any(is_unknown_field) {
            findings.retain(|finding| !finding.message.contains("must have a subselection"));
        }
        for finding in findings.iter_mut().filter(|it| is_unknown_field(it)) {
            let owner =
                finding.message.split('`').nth(1).and_then(|name| self.schema.get_union(name));
            if let Some(member) = owner.and_then(|union| union.members.first()) {
                finding.fix =
                    Some(format!("it is a union, so write `... on {} {{ … }}`", member.name));
            }
        }
        findings.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n")
    }
}

/// Walks the operation as the API would run it. The count also ends a cycle of fragments.
fn check_size<'a>(
    operation: &Operation<'a>,
    selections: &'a [Selection],
    depth: usize,
    count: &mut usize,
) -> Result<(), String> {
    let fields = operation.fields([selections], |_| {
        *count += 1;
        *count <= MAX_FIELDS
    });
    *count += fields.len();
    if *count > MAX_FIELDS {
        return Err(format!(
            "the operation has more than {MAX_FIELDS} fields and fragments; ask for less"
        ));
    } else if depth > MAX_DEPTH && !fields.is_empty() {
        return Err(format!("the operation is more than {MAX_DEPTH} fields deep; split it"));
    }
    fields
        .iter()
        .try_for_each(|field| check_size(operation, &field.selection_set, depth + 1, count))
}
