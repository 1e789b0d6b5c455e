//! The route table, which maps each served name to its provider.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, hash_map},
    sync::Arc,
};

use super::{About, Mount, Offer, links::Links, resources::Resources, views::Translation};
use crate::{
    Catalog, Definition, Features, ListKind, Origin, Provider, Request, config::Diagnostic,
    config::closest,
};

/// The inputs of a route table, apart from the mounts' catalogs.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) mounts: Vec<Mount>,
    /// The order in which the mounts were added, one number per mount. Larger is later.
    pub(super) mount_order: Vec<usize>,
    pub(super) about: Option<About>,
}

impl Layout {
    pub(super) fn with_mounts(&self, mounts: Vec<Mount>, about: Option<About>) -> Self {
        let known: HashMap<_, _> = self
            .mounts
            .iter()
            .map(|mount| &mount.key)
            .zip(self.mount_order.iter().copied())
            .collect();
        let now = self.mount_order.iter().max().map_or(0, |last| last + 1);
        let mount_order = mounts.iter().map(|mount| known.get(&mount.key).copied().unwrap_or(now));
        Self { mount_order: mount_order.collect(), mounts, about }
    }
}

/// Where a request goes.
pub(super) struct Destination {
    pub(super) provider: Arc<dyn Provider>,
    /// The provider's own name for the requested item.
    pub(super) target: String,
    pub(super) uri_prefix: Option<Arc<str>>,
    /// Whether the URI was requested with `uri_prefix`.
    pub(super) qualified: bool,
    pub(super) mount: usize,
    /// Whether only a view may call a tool by the requested name.
    pub(super) is_for_views: bool,
}

/// The target of one served name.
#[derive(Clone)]
struct Route {
    mount: usize,
    /// The definition under the mount's own name for it.
    original: Definition,
    provider: Arc<dyn Provider>,
    /// Set if a second mount claims the name, in which case neither is served.
    clash: Option<Diagnostic>,
    is_for_views: bool,
}

/// An immutable snapshot of a surface's routes. A change builds a new table.
#[derive(Default)]
pub(super) struct RouteTable {
    layout: Arc<Layout>,
    /// Each mount's catalog as it was when the table was built.
    sources: Vec<Arc<Catalog>>,
    /// The mounts whose catalog was not known.
    unknown: Vec<usize>,
    routes: HashMap<ListKind, HashMap<String, Route>>,
    pub(super) resources: Resources,
    /// For each mount that has views, the served names of the tools that those may call, by own name.
    view_names: BTreeMap<usize, BTreeMap<String, String>>,
    pub(super) catalog: Arc<Catalog>,
    /// The warnings, keyed by their text.
    pub(super) warnings: BTreeMap<String, Diagnostic>,
}

impl RouteTable {
    pub(super) fn build(layout: Arc<Layout>) -> Self {
        let mounts = &layout.mounts;
        let sources: Vec<_> =
            mounts.iter().map(|mount| mount.provider.catalog().borrow().clone()).collect();
        let unknown = (0..mounts.len()).filter(|&i| sources[i].missing.is_some()).collect();
        let resources = Resources::new(layout.clone());
        let mut table = Self { layout, sources, unknown, resources, ..Self::default() };
        let mut catalog = Catalog::default();
        let mut tools = table.offers(ListKind::Tools);
        let views_of = |(mount, tool): &(usize, Offer)| {
            Vec::from_iter(tool.definition.views().into_iter().map(|uri| (*mount, uri)))
        };
        let views: Vec<_> = tools.iter().flat_map(views_of).collect();
        let apps: BTreeSet<_> = views.iter().map(|(mount, _)| *mount).collect();
        for (kind, views) in
            [(ListKind::Resources, views), (ListKind::ResourceTemplates, Vec::new())]
        {
            let offers = table.offers(kind);
            *catalog.list_mut(kind) = table.resources.add(kind, offers, views);
        }
        for (mount, tool) in tools.iter_mut().filter(|(mount, _)| apps.contains(mount)) {
            let moved = |uri: &str| table.resources.moved_to(*mount, uri);
            if tool.definition.views().iter().any(|uri| moved(uri).is_some()) {
                tool.definition = tool.definition.with_views_at(moved);
            }
        }
        let prompts = table.offers(ListKind::Prompts);
        *catalog.list_mut(ListKind::Prompts) = table.add_names(ListKind::Prompts, prompts);
        let tools = table.add_names(ListKind::Tools, tools);
        let aliases = table.add_aliases(&tools, &apps);
        let (for_models, for_views): (Vec<_>, Vec<_>) =
            tools.into_iter().partition(Definition::is_for_models);
        (*catalog.list_mut(ListKind::Tools), catalog.view_tools) =
            (for_models, [for_views, aliases].concat());
        // An empty surface may get any mounts later, so it declares every feature.
        let features = table.sources.iter().map(|source| source.features);
        let mut none_yet = Features::ALL;
        none_yet.lacks_resources = true;
        catalog.features = features.reduce(Features::union).unwrap_or(none_yet);
        (catalog.name, catalog.instructions) = match table.layout.about.clone() {
            Some(About { name, instructions }) => (Some(name), instructions),
            None => (None, table.instructions()),
        };
        table.catalog = Arc::new(catalog);
        table
    }

    /// Returns the items of one kind that each mount serves, with the mount's index.
    fn offers(&mut self, kind: ListKind) -> Vec<(usize, Offer)> {
        let (mut offers, mut warnings) = (Vec::new(), Vec::new());
        for (index, (mount, source)) in self.layout.mounts.iter().zip(&self.sources).enumerate() {
            if source.missing.is_none() {
                let own = mount.offers(kind, source.list(kind), &mut warnings);
                offers.extend(own.into_iter().map(|offer| (index, offer)));
            }
        }
        self.warnings.extend(warnings.into_iter().map(|it| (it.to_string(), it)));
        offers
    }

    /// Routes tools or prompts, and returns the list that is served.
    fn add_names(&mut self, kind: ListKind, offers: Vec<(usize, Offer)>) -> Vec<Definition> {
        let mut routes = HashMap::<String, Route>::new();
        let origin = |(mount, source): (&Mount, &Arc<Catalog>)| {
            let origin = || Origin::new(&mount.key, source);
            mount.uri_prefix.is_some().then(origin).map(Arc::new)
        };
        let origins: Vec<_> = self.layout.mounts.iter().zip(&self.sources).map(origin).collect();
        let mut served = Vec::new();
        for (index, offer) in offers {
            let mount = &self.layout.mounts[index];
            let (name, original) = (mount.served_name(&offer), offer.definition);
            let mut taken = match routes.entry(name) {
                hash_map::Entry::Occupied(taken) => taken,
                hash_map::Entry::Vacant(free) => {
                    let renamed = original.renamed(kind, free.key());
                    served.push(renamed.with_origin(origins[index].clone()));
                    let provider = offer.via.unwrap_or_else(|| mount.provider.clone());
                    let is_for_views = kind == ListKind::Tools && !original.is_for_models();
                    free.insert(Route {
                        mount: index,
                        original,
                        provider,
                        clash: None,
                        is_for_views,
                    });
                    continue;
                }
            };
            // If either won, adding a service could send an old name to a new tool.
            let clash = Diagnostic::error(format!(
                "`{}` would name both {noun} `{}` of `{}` and {noun} `{}` of `{}`, so neither is \
                 served",
                taken.key(),
                taken.get().original.key().escape_debug(),
                self.layout.mounts[taken.get().mount].key,
                original.key().escape_debug(),
                mount.key,
                noun = kind.noun(),
            ))
            .with_fix(match mount.selection {
                Some(_) => "give one of them an `alias`",
                None => "rename one of the two services",
            });
            self.warnings.insert(clash.to_string(), clash.clone().for_service(&mount.key));
            taken.get_mut().clash = Some(clash);
        }
        served.retain(|definition| routes[definition.key()].clash.is_none());
        self.routes.insert(kind, routes);
        served
    }

    /// Lets the views of `apps` call each of their tools by its own name, if that can mean no other.
    /// Returns the definitions of those aliases.
    fn add_aliases(&mut self, served: &[Definition], apps: &BTreeSet<usize>) -> Vec<Definition> {
        let routes = self.routes.entry(ListKind::Tools).or_default();
        let mut candidates = BTreeMap::<_, Vec<_>>::new();
        for tool in served.iter().filter(|tool| !apps.is_empty() && tool.is_for_views()) {
            let route = &routes[tool.key()];
            if apps.contains(&route.mount) {
                candidates
                    .entry((route.mount, route.original.key().to_owned()))
                    .or_default()
                    .push(tool);
            }
        }
        self.view_names = apps.iter().map(|&mount| (mount, BTreeMap::new())).collect();
        let mut aliases = Vec::new();
        for ((mount, name), tools) in candidates {
            // Of several copies with different fixed arguments, a view must not get an arbitrary one.
            let usual = self.layout.mounts[mount].usual_name(&name);
            let Some(tool) = tools.iter().find(|tool| tools.len() == 1 || tool.key() == usual)
            else {
                continue;
            };
            let is_contested = apps
                .iter()
                .any(|&other| other != mount && self.sources[other].tool(&name).is_some());
            if !is_contested && !routes.contains_key(&name) {
                routes.insert(
                    name.clone(),
                    Route { is_for_views: true, ..routes[tool.key()].clone() },
                );
                aliases.push(tool.renamed(ListKind::Tools, &name).only_for_views());
            }
            self.view_names.entry(mount).or_default().insert(name, tool.key().to_owned());
        }
        aliases
    }

    pub(super) fn has_views(&self, mount: usize) -> bool {
        self.view_names.contains_key(&mount)
    }

    /// Returns how the names in a mount's views differ from the served ones, if it has views.
    pub(super) fn translation(&self, mount: usize) -> Option<Translation> {
        let (names, routes) = (self.view_names.get(&mount)?, self.routes.get(&ListKind::Tools)?);
        let is_direct = |name: &str| {
            // Under a name that a model uses too, only the script's mark keeps a result from being shaped.
            let is_unshaped = |it: &Route| {
                it.is_for_views || Arc::ptr_eq(&it.provider, &self.layout.mounts[mount].provider)
            };
            routes
                .get(name)
                .is_some_and(|it| it.mount == mount && it.original.key() == name && is_unshaped(it))
        };
        let foreign = routes
            .iter()
            .filter(|(name, route)| route.mount != mount && route.original.key() == *name);
        Some(Translation {
            tools: names.clone().into_iter().collect(),
            uris: self.resources.all_moved(mount),
            prefix: self.layout.mounts[mount].usual_name(""),
            lacks_alias: !names.keys().all(|name| is_direct(name)),
            foreign_names: foreign.map(|(name, _)| name.clone()).collect(),
        })
    }

    fn instructions(&self) -> Option<String> {
        let sections =
            self.layout.mounts.iter().zip(&self.sources).filter_map(|(mount, source)| {
                Some(format!("# {}\n\n{}", mount.key, source.instructions.as_ref()?.trim()))
            });
        Some(sections.collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())
    }

    /// Returns whether building again from `layout` would give this table.
    pub(super) fn is_built_from(&self, layout: &Arc<Layout>) -> bool {
        Arc::ptr_eq(&self.layout, layout)
            && (layout.mounts.iter().zip(&self.sources))
                .all(|(mount, source)| Arc::ptr_eq(&mount.provider.catalog().borrow(), source))
    }

    pub(super) fn find(&self, request: &Request, links: &Links) -> Option<Destination> {
        if request.method.list().has_uris() {
            let linked_by = links.linked_by(&request.target);
            return self.resources.find(&request.target, linked_by.as_deref());
        }
        let route = self.route(request).filter(|route| route.clash.is_none())?;
        Some(Destination {
            provider: route.provider.clone(),
            target: route.original.key().to_owned(),
            uri_prefix: self.layout.mounts[route.mount].uri_prefix.clone(),
            qualified: false,
            mount: route.mount,
            is_for_views: route.is_for_views,
        })
    }

    fn route(&self, request: &Request) -> Option<&Route> {
        self.routes.get(&request.method.list())?.get(&request.target)
    }

    /// Returns whether a mount whose catalog is not known yet could still claim `request`'s name.
    pub(super) fn is_undecided(&self, request: &Request) -> bool {
        !request.method.list().has_uris()
            && self.unknown.iter().any(|&index| self.layout.mounts[index].could_serve(request))
    }

    pub(super) fn candidates(&self, request: &Request) -> impl Iterator<Item = &Mount> {
        self.layout.mounts.iter().filter(|mount| mount.could_serve(request))
    }

    /// Returns a hint for a request for which [`find`](Self::find) found nothing.
    pub(super) fn hint(&self, request: &Request) -> Option<String> {
        if let Some(route) = self.route(request) {
            let for_views = route.is_for_views.then(|| "it is only for an app's views".to_owned());
            return route.clash.as_ref().map(Diagnostic::to_string).or(for_views);
        }
        let mut mounts = self.layout.mounts.iter().zip(&self.sources);
        let withheld = mounts.find_map(|(mount, source)| {
            let is_match = |tool: &str| mount.would_serve(tool, &request.target);
            let found =
                source.withheld.iter().find(|it| it.tool.as_deref().is_some_and(is_match))?;
            Some(format!("{}: {found}", mount.key))
        });
        if withheld.is_some() && request.method.list() == ListKind::Tools {
            return withheld;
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
