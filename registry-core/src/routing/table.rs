use std::{
    collections::{BTreeSet, HashMap, hash_map},
    sync::Arc,
};

use super::{About, Mount, template};
use crate::{
    Catalog, Definition, ListKind, Provider, Request, config::Diagnostic, config::closest,
};

/// What a table is built from, besides the mounts' catalogs.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) mounts: Vec<Mount>,
    pub(super) about: Option<About>,
}

/// Where one served name leads.
struct Route {
    mount: usize,
    /// The definition under the mount's own name for it.
    original: Definition,
    provider: Arc<dyn Provider>,
    /// Set if a second mount claims the name, which then leads nowhere.
    clash: Option<Diagnostic>,
}

/// Every served name of a surface at one moment. It is replaced, never changed.
#[derive(Default)]
pub(super) struct RouteTable {
    layout: Arc<Layout>,
    /// Each mount's catalog as it was when the table was built.
    sources: Vec<Arc<Catalog>>,
    /// The mounts whose catalog was not known.
    unknown: Vec<usize>,
    routes: HashMap<ListKind, HashMap<String, Route>>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) warnings: BTreeSet<String>,
}

impl RouteTable {
    pub(super) fn build(layout: Arc<Layout>) -> Self {
        let mounts = &layout.mounts;
        let sources: Vec<_> =
            mounts.iter().map(|mount| mount.provider.catalog().borrow().clone()).collect();
        let unknown = (0..mounts.len()).filter(|&i| sources[i].missing.is_some()).collect();
        let mut table = Self { layout, sources, unknown, ..Self::default() };
        let mut catalog = Catalog::default();
        for &kind in ListKind::ALL {
            *catalog.list_mut(kind) = table.add_routes(kind);
        }
        (catalog.name, catalog.instructions) = match table.layout.about.clone() {
            Some(About { name, instructions }) => (Some(name), instructions),
            None => (None, table.instructions()),
        };
        table.catalog = Arc::new(catalog);
        table
    }

    /// Routes every item of one kind, and returns the list that is served.
    fn add_routes(&mut self, kind: ListKind) -> Vec<Definition> {
        let prefixed = matches!(kind, ListKind::Tools | ListKind::Prompts);
        let mut routes = HashMap::<String, Route>::new();
        let mut served = Vec::new();
        for (index, (mount, source)) in self.layout.mounts.iter().zip(&self.sources).enumerate() {
            if source.missing.is_some() {
                continue;
            }
            let mut warnings = Vec::new();
            let offers = mount.offers(kind, source.list(kind), &mut warnings);
            self.warnings.extend(warnings.iter().map(Diagnostic::to_string));
            for offer in offers {
                let original = &offer.definition;
                let definition = if prefixed {
                    original.renamed(kind, &mount.served_name(&offer))
                } else {
                    original.clone()
                };
                let mut taken = match routes.entry(definition.key().to_owned()) {
                    hash_map::Entry::Occupied(taken) => taken,
                    hash_map::Entry::Vacant(free) => {
                        free.insert(Route {
                            mount: index,
                            original: original.clone(),
                            provider: offer.via.unwrap_or_else(|| mount.provider.clone()),
                            clash: None,
                        });
                        served.push(definition);
                        continue;
                    }
                };
                let (name, noun) = (definition.key(), kind.noun());
                let first = &self.layout.mounts[taken.get().mount].key;
                if prefixed {
                    // If either won, adding a service could send an old name to a new tool.
                    let clash = Diagnostic::error(format!(
                        "`{name}` would name both {noun} `{}` of `{first}` and {noun} `{}` of \
                         `{}`, so neither is served",
                        taken.get().original.key().escape_debug(),
                        original.key().escape_debug(),
                        mount.key,
                    ))
                    .with_fix(match mount.selection {
                        Some(_) => "give one of them an `alias`",
                        None => "rename one of the two services",
                    });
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
        let sections =
            self.layout.mounts.iter().zip(&self.sources).filter_map(|(mount, source)| {
                Some(format!("# {}\n\n{}", mount.key, source.instructions.as_ref()?.trim()))
            });
        Some(sections.collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())
    }

    /// Whether building again from `layout` would give this table.
    pub(super) fn is_built_from(&self, layout: &Arc<Layout>) -> bool {
        Arc::ptr_eq(&self.layout, layout)
            && (layout.mounts.iter().zip(&self.sources))
                .all(|(mount, source)| Arc::ptr_eq(&mount.provider.catalog().borrow(), source))
    }

    /// The provider of `request`'s target, and that provider's own name for it.
    pub(super) fn find(&self, request: &Request) -> Option<(Arc<dyn Provider>, String)> {
        let (provider, target) = match self.route(request) {
            Some(Route { clash: Some(_), .. }) => return None,
            Some(route) => (&route.provider, route.original.key()),
            None if request.method.list() == ListKind::Resources => {
                (&self.owner_of_unlisted(&request.target)?.provider, request.target.as_str())
            }
            None => return None,
        };
        Some((provider.clone(), target.to_owned()))
    }

    fn route(&self, request: &Request) -> Option<&Route> {
        self.routes.get(&request.method.list())?.get(&request.target)
    }

    /// The mount with the closest template, or else the only one that uses the URI's scheme: a
    /// tool's result may link to a resource that no list has. A selection serves no such resource.
    fn owner_of_unlisted(&self, uri: &str) -> Option<&Mount> {
        let mounts = &self.layout.mounts;
        let templates = self.routes.get(&ListKind::ResourceTemplates)?;
        let by_template = templates
            .iter()
            .filter_map(|(text, route)| Some((template::fit(text, uri)?, route.mount)))
            .filter(|&(_, mount)| mounts[mount].selection.as_ref().is_none_or(|it| it.admits(uri)))
            .max_by_key(|&(fit, mount)| (fit, std::cmp::Reverse(mount)));
        if let Some((_, mount)) = by_template {
            return Some(&mounts[mount]);
        }
        let scheme = &uri[..=uri.find(':')?];
        let known = templates.iter().chain(self.routes.get(&ListKind::Resources)?);
        let mut users = known.filter(|(key, _)| key.starts_with(scheme)).map(|(_, r)| r.mount);
        let first = users.next()?;
        (users.all(|mount| mount == first) && mounts[first].selection.is_none())
            .then(|| &mounts[first])
    }

    /// Whether a mount that has not listed yet could still claim `request`'s name.
    pub(super) fn is_undecided(&self, request: &Request) -> bool {
        request.method.list() != ListKind::Resources
            && self.unknown.iter().any(|&index| self.layout.mounts[index].could_serve(request))
    }

    pub(super) fn candidates(&self, request: &Request) -> impl Iterator<Item = &Mount> {
        self.layout.mounts.iter().filter(|mount| mount.could_serve(request))
    }

    /// What to tell someone for whom [`find`](Self::find) found nothing.
    pub(super) fn hint(&self, request: &Request) -> Option<String> {
        if let Some(route) = self.route(request) {
            return route.clash.as_ref().map(Diagnostic::to_string);
        }
        let down =
            self.unknown.iter().find(|&&index| self.layout.mounts[index].could_serve(request));
        if let Some(&index) = down {
            let reason = self.sources[index].missing.as_deref()?;
            return Some(format!("{}: {reason}", self.layout.mounts[index].key));
        }
        let names = self.catalog.list(request.method.list()).iter().map(Definition::key);
        closest(&request.target, names).map(|name| format!("did you mean `{name}`?"))
    }
}
