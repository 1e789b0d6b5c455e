//! Chooses a few informative fields of a type.

use std::collections::HashMap;

use apollo_compiler::{
    ast::{FieldDefinition, Type},
    schema::{ExtendedType, UnionType},
};

use crate::schema::{self, Schema};

const MAX_LEAVES: usize = 12;
const MAX_NESTED_LEAVES: usize = 5;
const MAX_NESTED_OBJECTS: usize = 3;
const MAX_UNION_MEMBERS: usize = 8;
/// At each depth, a type with fewer leaves is mostly a wrapper, such as a mutation's payload.
const FEW_LEAVES: [usize; 2] = [4, 2];

/// The names of the fields that identify an object, most informative first.
const PREFERRED_FIELDS: &[&str] = &[
    "id",
    "name",
    "title",
    "login",
    "number",
    "key",
    "slug",
    "message",
    "state",
    "status",
    "url",
    "description",
    "createdAt",
    "updatedAt",
];

/// The lines of a selection set, without its braces.
#[derive(Default)]
pub(super) struct Lines(Vec<String>);

impl Lines {
    /// Nests these lines as the selection set of `head`. With no lines, returns `head` alone.
    pub(super) fn under(self, head: impl Into<String>) -> Self {
        let head = head.into();
        if self.0.is_empty() {
            return Self(vec![head]);
        }
        let inner = self.0.into_iter().map(|line| format!("  {line}"));
        Self([head + " {"].into_iter().chain(inner).chain(["}".into()]).collect())
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    fn of<'a>(fields: impl IntoIterator<Item = &'a FieldDefinition>) -> Self {
        Self(fields.into_iter().map(|field| field.name.to_string()).collect())
    }

    fn add(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// A selection cannot be empty.
    fn or_typename(self) -> Self {
        if self.0.is_empty() { Self(vec!["__typename".into()]) } else { self }
    }
}

pub(super) struct Selector<'a>(pub(super) &'a Schema);

impl<'a> Selector<'a> {
    pub(super) fn is_connection(&self, ty: &Type) -> bool {
        self.field(ty, "pageInfo").is_some() && self.node_of(ty).is_some()
    }

    pub(super) fn select(&self, ty: &Type) -> Lines {
        let Some((list, node)) = self.node_of(ty).filter(|_| self.is_connection(ty)) else {
            return self.select_type(ty, 0);
        };
        let mut lines = Lines::of(self.leaves(ty, 2));
        if let Some(info) = self.field(ty, "pageInfo").filter(|info| !self.is_leaf(&info.ty)) {
            let forwards = ["hasNextPage", "endCursor"].map(|name| self.field(&info.ty, name));
            lines.add(Lines::of(forwards.into_iter().flatten()).or_typename().under("pageInfo"));
        }
        let item = self.select_type(node, 0);
        lines.add(if list == "edges" { item.under("node").under(list) } else { item.under(list) });
        lines
    }

    fn select_type(&self, ty: &Type, depth: usize) -> Lines {
        let mut lines = match self.named(ty) {
            Some(ExtendedType::Union(union)) => return self.members(union, depth == 0),
            Some(ExtendedType::Interface(_)) => Lines::default().or_typename(),
            Some(ExtendedType::Object(_)) => Lines::default(),
            _ => return Lines::default(),
        };
        let leaves = self.leaves(ty, if depth == 0 { MAX_LEAVES } else { MAX_NESTED_LEAVES });
        // A page or a result may have many counters and flags, but it has no id.
        let is_wrapper = FEW_LEAVES.get(depth).is_some_and(|few| leaves.len() < *few)
            || depth == 0 && self.field(ty, "id").is_none();
        lines.add(Lines::of(leaves));
        let is_worth_nesting = |field: &&FieldDefinition| {
            let is_root = self
                .0
                .schema_definition
                .query
                .as_ref()
                .is_some_and(|query| query.name == *field.ty.inner_named_type());
            is_wrapper && !is_root && !self.is_leaf(&field.ty) && !self.is_connection(&field.ty)
        };
        for field in self.plain_fields(ty).filter(is_worth_nesting).take(MAX_NESTED_OBJECTS) {
            lines.add(self.select_type(&field.ty, depth + 1).under(field.name.as_str()));
        }
        lines.or_typename()
    }

    fn members(&self, union: &UnionType, at_top: bool) -> Lines {
        let mut lines = Lines::default().or_typename();
        // One name must have one type, even in fragments that exclude each other.
        let mut types = HashMap::new();
        let (members, leaves) = if at_top { (MAX_UNION_MEMBERS, 4) } else { (2, 2) };
        for member in union.members.iter().take(members) {
            let mut fields = self.leaves(&Type::Named(member.name.clone()), leaves);
            fields.retain(|field| *types.entry(&field.name).or_insert(&field.ty) == &field.ty);
            if !fields.is_empty() {
                let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
                lines.0.push(format!("... on {} {{ {} }}", member.name, names.join(" ")));
            }
        }
        lines
    }

    /// Returns the name of a connection's list field, and the type of its nodes.
    fn node_of(&self, ty: &Type) -> Option<(&'static str, &'a Type)> {
        let in_edges = || Some(("edges", &self.field(&self.field(ty, "edges")?.ty, "node")?.ty));
        self.field(ty, "nodes").map(|nodes| ("nodes", &nodes.ty)).or_else(in_edges)
    }

    fn leaves(&self, ty: &Type, most: usize) -> Vec<&'a FieldDefinition> {
        let is_wanted =
            |it: &&FieldDefinition| self.is_leaf(&it.ty) && it.name != "clientMutationId";
        let mut leaves: Vec<_> = self.plain_fields(ty).filter(is_wanted).collect();
        // Flags and other renderings of the same text come last.
        leaves.sort_by_key(|field| {
            let rank = PREFERRED_FIELDS.iter().position(|name| field.name == *name);
            let is_minor = field.ty.inner_named_type() == "Boolean" || field.name.ends_with("HTML");
            (rank.unwrap_or(PREFERRED_FIELDS.len()), is_minor)
        });
        leaves.truncate(most);
        leaves
    }

    /// Returns the fields that need no argument and are not deprecated.
    fn plain_fields(&self, ty: &Type) -> impl Iterator<Item = &'a FieldDefinition> + use<'a> {
        self.named(ty).into_iter().flat_map(schema::fields).filter(|field| {
            !field.directives.has("deprecated")
                && !field.arguments.iter().any(|it| it.is_required())
        })
    }

    fn field(&self, ty: &Type, name: &str) -> Option<&'a FieldDefinition> {
        self.plain_fields(ty).find(|field| field.name == name)
    }

    fn is_leaf(&self, ty: &Type) -> bool {
        self.named(ty).is_none_or(ExtendedType::is_leaf)
    }

    fn named(&self, ty: &Type) -> Option<&'a ExtendedType> {
        self.0.types.get(ty.inner_named_type())
    }
}
