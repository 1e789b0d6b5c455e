//! Refuses import cycles within a crate, so that its folders form layers.
//!
//! No cycle may go through a folder, or through the top-level modules of a published crate. The
//! files of one folder may import one another, and the module that is above them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};

use crate::workspace::metadata;

/// A path from the crate's root.
type ItemPath = Vec<String>;

/// Re-exports are followed this far, so that a cycle among them ends.
const MAX_REEXPORTS: usize = 16;

pub(crate) fn check() -> Result<()> {
    let mut problems = Vec::new();
    for package in metadata()?.packages {
        for target in package.targets.iter().filter(|target| target.is_lib() || target.is_bin()) {
            let mut modules = Modules::default();
            modules.read(Vec::new(), target.src_path.as_std_path())?;
            for cycle in modules.cycles(package.publish.is_none()) {
                problems.push(format!("{}: {cycle}", target.name));
            }
        }
    }
    ensure!(problems.is_empty(), "these modules import one another:\n  {}", problems.join("\n  "));
    Ok(())
}

#[derive(Default)]
struct Modules(BTreeMap<ItemPath, Module>);

/// What one file says, apart from its tests. Paths are as they were written.
#[derive(Default)]
struct Module {
    children: Vec<String>,
    /// By the name that a `use` gives it.
    imports: BTreeMap<String, ItemPath>,
    mentioned: Vec<ItemPath>,
}

impl Modules {
    fn read(&mut self, path: ItemPath, file: &Path) -> Result<()> {
        let context = || format!("cannot read {}", file.display());
        let module = Module::parse(&fs::read_to_string(file).with_context(context)?)
            .with_context(context)?;
        let is_index = path.is_empty() || file.ends_with("mod.rs");
        let folder = if is_index { file.with_file_name("") } else { file.with_extension("") };
        for child in &module.children {
            let plain = folder.join(format!("{child}.rs"));
            let file = if plain.exists() { plain } else { folder.join(child).join("mod.rs") };
            self.read([&path[..], std::slice::from_ref(child)].concat(), &file)?;
        }
        self.0.insert(path, module);
        Ok(())
    }

    /// The module that defines what `written` names in the module `from`, unless that is in another
    /// crate.
    fn resolve(&self, from: &[String], written: &[String], reexports: usize) -> Option<ItemPath> {
        let mut at = from.to_vec();
        for (index, name) in written.iter().enumerate() {
            let module = self.0.get(&at)?;
            match (name.as_str(), module.imports.get(name)) {
                ("crate", _) => at.clear(),
                ("super", _) => drop(at.pop()),
                ("self", _) => {}
                _ if module.children.contains(name) => at.push(name.clone()),
                (_, Some(import)) if reexports < MAX_REEXPORTS => {
                    return self.resolve(
                        &at,
                        &[import, &written[index + 1..]].concat(),
                        reexports + 1,
                    );
                }
                _ if index == 0 => return None,
                _ => break,
            }
        }
        Some(at)
    }

    fn cycles(&self, is_published: bool) -> Vec<String> {
        // Each import is an edge between the two children of the module where the paths part.
        let mut edges = BTreeSet::new();
        for (from, module) in &self.0 {
            for to in module.mentioned.iter().filter_map(|path| self.resolve(from, path, 0)) {
                if let Some(depth) = from.iter().zip(&to).position(|(a, b)| a != b) {
                    edges.insert((from[..=depth].to_vec(), to[..=depth].to_vec()));
                }
            }
        }
        let graph: DiGraphMap<_, ()> = edges.iter().map(|(from, to)| (from, to)).collect();
        let is_layer = |path: &&ItemPath| {
            is_published && path.len() == 1 || !self.0[*path].children.is_empty()
        };
        let cycles =
            tarjan_scc(&graph).into_iter().filter(|it| it.len() > 1 && it.iter().any(is_layer));
        let describe = |cycle: Vec<&ItemPath>| {
            let within =
                edges.iter().filter(|(from, to)| cycle.contains(&from) && cycle.contains(&to));
            let arrows =
                within.map(|(from, to)| format!("{} → {}", from.join("::"), to.join("::")));
            arrows.collect::<Vec<_>>().join(", ")
        };
        cycles.map(describe).collect()
    }
}

impl Module {
    fn parse(text: &str) -> Result<Self> {
        let mut module = Self::default();
        module.visit_file(&syn::parse_file(text)?);
        Ok(module)
    }

    fn add_imports(&mut self, mut path: ItemPath, tree: &UseTree) {
        let name = match tree {
            UseTree::Path(next) => {
                path.push(next.ident.to_string());
                return self.add_imports(path, &next.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_imports(path.clone(), tree));
            }
            UseTree::Glob(_) => return self.mentioned.push(path),
            UseTree::Name(last) if last.ident == "self" => path.last().cloned().unwrap_or_default(),
            UseTree::Name(last) => {
                path.push(last.ident.to_string());
                last.ident.to_string()
            }
            UseTree::Rename(last) => {
                path.push(last.ident.to_string());
                last.rename.to_string()
            }
        };
        self.mentioned.push(path.clone());
        self.imports.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.content.is_none() && item.ident != "tests" {
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_imports(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.mentioned.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycles(files: &[(&str, &str)]) -> Vec<String> {
        let module = |(path, text): &(&str, &str)| {
            (path.split_whitespace().map(Into::into).collect(), Module::parse(text).unwrap())
        };
        Modules(files.iter().map(module).collect()).cycles(true)
    }

    #[test]
    fn a_cycle_is_found_through_a_reexport_and_a_path_in_code() {
        let found = cycles(&[
            ("", "mod a; mod b; pub use b::Thing;"),
            ("a", "mod inner;"),
            ("a inner", "use crate::{Thing as Other};"),
            ("b", "pub struct Thing; fn f() { super::a::g() }"),
        ]);
        assert_eq!(found, ["a → b, b → a"]);
    }

    #[test]
    fn files_of_one_folder_may_form_a_cycle_and_its_folders_may_not() {
        let files = [("", "mod a;"), ("a", "mod x; mod y;"), ("a x", "use super::y::Y;")];
        assert!(cycles(&[&files[..], &[("a y", "use super::x::X;")]].concat()).is_empty());
        let folder = [("a y", "mod z;"), ("a y z", "use crate::a::x::X;")];
        assert_eq!(cycles(&[&files[..], &folder].concat()), ["a::x → a::y, a::y → a::x"]);
    }

    #[test]
    fn tests_and_other_crates_do_not_count() {
        let a = "use http::Uri; #[cfg(test)] mod tests { use crate::http::Thing; }";
        assert!(
            cycles(&[("", "mod a; mod http;"), ("a", a), ("http", "use crate::a::A;")]).is_empty()
        );
    }
}
