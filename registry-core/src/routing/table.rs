use std::{
    collections::{BTreeSet, HashMap, hash_map},
    sync::Arc,
};

use super::{naming::Namespace, template};
use crate::{
    Catalog, Definition, ListKind, Provider, Request, config::Diagnostic, config::closest,
};

/// A provider under a key, which prefixes the names of its tools and prompts.
#[derive(Clone)]
pub(crate) struct Mount {
    key: String,
    namespace: Namespace,
    pub(super) provider: Arc<dyn Provider>,
}

impl Mount {
    pub(crate) fn new(key: &str, provider: Arc<dyn Provider>) -> Self {
        Self { key: key.to_owned(), namespace: Namespace::new(key), provider }
    }

    fn could_serve(&self, request: &Request) -> bool {
        request.method.list() == ListKind::Resources || self.namespace.could_serve(&request.target)
    }
}

/// Where one served name leads.
struct Route {
    mount: usize,
    /// The definition under the mount's own name for it.
    original: Definition,
    /// Set if a second mount claims the name, which then leads nowhere.
    clash: Option<Diagnostic>,
}

/// Every served name of a surface at one moment. It is replaced, never changed.
#[derive(Default)]
pub(super) struct RouteTable {
    pub(super) mounts: Arc<[Mount]>,
    /// Each mount's catalog as it was when the table was built.
    sources: Vec<Arc<Catalog>>,
    /// The mounts whose catalog was not known.
    unknown: Vec<usize>,
    routes: HashMap<ListKind, HashMap<String, Route>>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) warnings: BTreeSet<String>,
}

impl RouteTable {
    pub(super) fn build(mounts: Arc<[Mount]>) -> Self {
        let sources: Vec<_> =
            mounts.iter().map(|mount| mount.provider.catalog().borrow().clone()).collect();
        let unknown = (0..mounts.len()).filter(|&i| sources[i].missing.is_some()).collect();
        let mut table = Self { mounts, sources, unknown, ..Self::default() };
        let mut catalog = Catalog::default();
        for &kind in ListKind::ALL {
            *catalog.list_mut(kind) = table.add_routes(kind);
        }
        catalog.instructions = table.instructions();
        table.catalog = Arc::new(catalog);
        table
    }

    /// Routes every item of one kind, and returns the list that is served.
    fn add_routes(&mut self, kind: ListKind) -> Vec<Definition> {
        let prefixed = matches!(kind, ListKind::Tools | ListKind::Prompts);
        let mut routes = HashMap::<String, Route>::new();
        let mut served = Vec::new();
        for (index, (mount, source)) in self.mounts.iter().zip(&self.sources).enumerate() {
            for original in source.list(kind) {
                let definition = if prefixed {
                    original.renamed(kind, &mount.namespace.served_name(original.key()))
                } else {
                    original.clone()
                };
                let mut taken = match routes.entry(definition.key().to_owned()) {
                    hash_map::Entry::Occupied(taken) => taken,
                    hash_map::Entry::Vacant(free) => {
                        free.insert(Route {
                            mount: index,
                            original: original.clone(),
                            clash: None,
                        });
                        served.push(definition);
                        continue;
                    }
                };
                let (name, noun) = (definition.key(), kind.noun());
                let first = &self.mounts[taken.get().mount].key;
                if prefixed {
                    // If either won, adding a service could send an old name to a new tool.
                    let clash = Diagnostic::error(format!(
                        "`{name}` would name both {noun} `{}` of `{first}` and {noun} `{}` of \
                         `{}`, so neither is served",
                        taken.get().original.key().escape_debug(),
                        original.key().escape_debug(),
                        mount.key,
                    ))
                    .with_fix("rename one of the two services");
                    self.warnings.insert(clash.to_string());
                    taken.get_mut().clash = Some(clash);
                } else {
                    self.warnings.insert(format!(
                        "`{first}` and `{}` both have the {noun} {name:?}; `{first}` serves it",
                        mount.key
                    ));
                }
            }
        }
        served.retain(|definition| routes[definition.key()].clash.is_none());
        self.routes.insert(kind, routes);
        served
    }

    fn instructions(&self) -> Option<String> {
        let sections = self.mounts.iter().zip(&self.sources).filter_map(|(mount, source)| {
            Some(format!("# {}\n\n{}", mount.key, source.instructions.as_ref()?.trim()))
        });
        Some(sections.collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())
    }

    /// Whether building again from `mounts` would give this table.
    pub(super) fn is_built_from(&self, mounts: &Arc<[Mount]>) -> bool {
        Arc::ptr_eq(&self.mounts, mounts)
            && (mounts.iter().zip(&self.sources))
                .all(|(mount, source)| Arc::ptr_eq(&mount.provider.catalog().borrow(), source))
    }

    /// The provider of `request`'s target, and that provider's own name for it.
    pub(super) fn find(&self, request: &Request) -> Option<(Arc<dyn Provider>, String)> {
        let (mount, target) = match self.route(request) {
            Some(Route { clash: Some(_), .. }) => return None,
            Some(route) => (route.mount, route.original.key()),
            None if request.method.list() == ListKind::Resources => {
                (self.owner_of_unlisted(&request.target)?, request.target.as_str())
            }
            None => return None,
        };
        Some((self.mounts[mount].provider.clone(), target.to_owned()))
    }

    fn route(&self, request: &Request) -> Option<&Route> {
        self.routes.get(&request.method.list())?.get(&request.target)
    }

    /// The mount with the closest template, or else the only one that uses the URI's scheme: a
    /// tool's result may link to a resource that no list has.
    fn owner_of_unlisted(&self, uri: &str) -> Option<usize> {
        let templates = self.routes.get(&ListKind::ResourceTemplates)?;
        let by_template = templates
            .iter()
            .filter_map(|(text, route)| Some((template::fit(text, uri)?, route.mount)))
            .max_by_key(|&(fit, mount)| (fit, std::cmp::Reverse(mount)));
        if let Some((_, mount)) = by_template {
            return Some(mount);
        }
        let scheme = &uri[..=uri.find(':')?];
        let known = templates.iter().chain(self.routes.get(&ListKind::Resources)?);
        let mut users = known.filter(|(key, _)| key.starts_with(scheme)).map(|(_, r)| r.mount);
        let first = users.next()?;
        users.all(|mount| mount == first).then_some(first)
    }

    /// Whether a mount that has not listed yet could still claim `request`'s name.
    pub(super) fn is_undecided(&self, request: &Request) -> bool {
        request.method.list() != ListKind::Resources
            && self.unknown.iter().any(|&index| self.mounts[index].could_serve(request))
    }

    pub(super) fn candidates(&self, request: &Request) -> impl Iterator<Item = &Mount> {
        self.mounts.iter().filter(|mount| mount.could_serve(request))
    }

    /// What to tell someone for whom [`find`](Self::find) found nothing.
    pub(super) fn hint(&self, request: &Request) -> Option<String> {
        if let Some(route) = self.route(request) {
            return route.clash.as_ref().map(Diagnostic::to_string);
        }
        let down = self.unknown.iter().find(|&&index| self.mounts[index].could_serve(request));
        if let Some(&index) = down {
            let reason = self.sources[index].missing.as_deref()?;
            return Some(format!("{}: {reason}", self.mounts[index].key));
        }
        let names = self.catalog.list(request.method.list()).iter().map(Definition::key);
        closest(&request.target, names).map(|name| format!("did you mean `{name}`?"))
    }
}
