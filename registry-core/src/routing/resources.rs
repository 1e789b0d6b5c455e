//! Decides which mount a URI belongs to.
//!
//! URIs are served unchanged, unless two mounts have the same one. Each is then listed under its
//! mount's prefix. A client can always request any mount's URIs in that prefixed form.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    Offer,
    naming::{URI_SCHEME, qualified_uri},
    table::{Destination, Layout},
    template,
};
use crate::{Definition, Json, ListKind, Object, Provider, VIEW_SCHEME};

#[derive(Default)]
pub(super) struct Resources {
    layout: Arc<Layout>,
    /// Maps each URI to the mounts that list it.
    listed: HashMap<String, Vec<Claim>>,
    templates: Vec<(String, Claim)>,
    /// Maps each URI that is served with a prefix to its mount, and to that mount's own URI.
    moved: HashMap<String, (usize, String)>,
}

struct Claim {
    mount: usize,
    provider: Arc<dyn Provider>,
    /// Whether another mount has the same URI or template.
    contested: bool,
}

impl Resources {
    pub(super) fn new(layout: Arc<Layout>) -> Self {
        Self { layout, ..Self::default() }
    }

    /// Routes each mount's offers of one kind, and returns the list that is served. `views` are the
    /// URIs that served tools name, which can be read whether or not they are offered.
    pub(super) fn add(
        &mut self,
        kind: ListKind,
        mut offers: Vec<(usize, Offer)>,
        views: Vec<(usize, String)>,
    ) -> Vec<Definition> {
        let offered = offers.len();
        offers.extend(views.into_iter().filter_map(|(mount, uri)| {
            Some((
                mount,
                Definition::new(kind, Object::new().with("uri", Json::string(&uri)))?.into(),
            ))
        }));
        let identity = |offer: &Offer| match kind {
            ListKind::Resources => offer.definition.key().to_owned(),
            _ => template::shape(offer.definition.key()),
        };
        let mut claimants = HashMap::<_, HashSet<_>>::new();
        for (mount, offer) in &offers {
            claimants.entry(identity(offer)).or_default().insert(*mount);
            // The prefixed form of one mount's view could be the plain URI of another's.
            if let Some(prefix) = &self.layout.mounts[*mount].uri_prefix
                && offer.definition.key().starts_with(VIEW_SCHEME)
            {
                claimants
                    .entry(qualified_uri(prefix, &identity(offer)))
                    .or_default()
                    .insert(*mount);
            }
        }
        let (mut served, mut seen) = (Vec::new(), HashSet::new());
        for (position, (index, offer)) in offers.into_iter().enumerate() {
            let (mount, key) = (&self.layout.mounts[index], offer.definition.key());
            // The prefixed URIs of an upstream gateway could be mistaken for this gateway's own.
            let contested = claimants[&identity(&offer)].len() > 1 || key.starts_with(URI_SCHEME);
            let definition = match &mount.uri_prefix {
                Some(prefix) if contested => {
                    offer.definition.renamed(kind, &qualified_uri(prefix, key))
                }
                _ => offer.definition.clone(),
            };
            if !seen.insert(definition.key().to_owned()) {
                continue;
            }
            if definition.key() != key && kind == ListKind::Resources {
                self.moved.insert(definition.key().to_owned(), (index, key.to_owned()));
            }
            served.extend((position < offered).then_some(definition));
            let provider = offer.via.unwrap_or_else(|| mount.provider.clone());
            let claim = Claim { mount: index, provider, contested };
            match kind {
                ListKind::Resources => self.listed.entry(key.to_owned()).or_default().push(claim),
                _ => self.templates.push((key.to_owned(), claim)),
            }
        }
        served
    }

    /// Returns the destination of a URI or template. `linked_by` is the prefix of the mount, if
    /// any, that returned the URI in a result.
    pub(super) fn find(&self, uri: &str, linked_by: Option<&str>) -> Option<Destination> {
        let mounts = &self.layout.mounts;
        // A selection serves only what it offers.
        let whole = |mount: usize| {
            mounts[mount].selection.is_none().then(|| (mount, &mounts[mount].provider))
        };
        let claimed = |uri, only| self.claim(uri, only).map(|claim| (claim.mount, &claim.provider));
        let plain = || {
            let guess =
                || linked_by.and_then(|prefix| self.mount_of(prefix)).or(self.sole_user(uri));
            Some((claimed(uri, None).or_else(|| whole(guess()?))?, uri.to_owned()))
        };
        let within = |(mount, target): (usize, String)| {
            let claim =
                self.claim(&target, Some(mount)).map(|claim| (claim.mount, &claim.provider));
            Some((claim.or_else(|| whole(mount))?, target))
        };
        let ((mount, provider), target) = if uri.starts_with(URI_SCHEME) {
            let mount = self.mount_of(uri)?;
            within((mount, uri.strip_prefix(mounts[mount].uri_prefix.as_deref()?)?.into()))?
        } else if let Some(moved) = self.moved.get(uri) {
            within(moved.clone())?
        } else {
            plain().or_else(|| within(self.split_view(uri)?))?
        };
        let uri_prefix = mounts[mount].uri_prefix.clone();
        Some(Destination {
            provider: provider.clone(),
            qualified: target != uri,
            target,
            uri_prefix,
            mount,
            is_for_views: false,
        })
    }

    /// Returns the mount and its own URI, if `uri` has the form of a view with a prefix.
    fn split_view(&self, uri: &str) -> Option<(usize, String)> {
        let (key, rest) = uri.strip_prefix(VIEW_SCHEME)?.split_once('/')?;
        Some((self.mount_of(&format!("{URI_SCHEME}{key}/"))?, format!("{VIEW_SCHEME}{rest}")))
    }

    /// Returns the URI under which a mount's `uri` is served, if that is another.
    pub(super) fn moved_to(&self, mount: usize, uri: &str) -> Option<String> {
        let qualified = qualified_uri(self.layout.mounts[mount].uri_prefix.as_deref()?, uri);
        self.moved.contains_key(&qualified).then_some(qualified)
    }

    /// Returns a mount's own URIs that are served with a prefix, each with that form.
    pub(super) fn all_moved(&self, mount: usize) -> Vec<(String, String)> {
        let own = self.moved.iter().filter(|(_, (owner, _))| *owner == mount);
        own.map(|(served, (_, uri))| (uri.clone(), served.clone())).collect()
    }

    /// Returns whether the lists assign `uri` to the mount with `prefix` and to no other, or `None`
    /// if they assign it to no mount.
    pub(super) fn is_own(&self, prefix: &str, uri: &str) -> Option<bool> {
        let claim = self.claim(uri, None)?;
        Some(!claim.contested && Some(claim.mount) == self.mount_of(prefix))
    }

    /// Returns whether the mount with this prefix offers `uri`.
    pub(super) fn offers(&self, prefix: &str, uri: &str) -> bool {
        self.mount_of(prefix).is_some_and(|mount| self.claim(uri, Some(mount)).is_some())
    }

    fn mount_of(&self, qualified: &str) -> Option<usize> {
        let mut prefixes = self.layout.mounts.iter().map(|mount| mount.uri_prefix.as_deref());
        prefixes.position(|prefix| prefix.is_some_and(|prefix| qualified.starts_with(prefix)))
    }

    /// Returns the claim of the mount that lists `uri`, or else has the closest template. Ties go
    /// to the oldest mount, since clients may have obtained the URI before the others were added.
    fn claim(&self, uri: &str, only: Option<usize>) -> Option<&Claim> {
        let Layout { mounts, mount_order, .. } = &*self.layout;
        let eligible = |claim: &&Claim| only.is_none_or(|only| only == claim.mount);
        let seniority = |claim: &Claim| Reverse((mount_order[claim.mount], claim.mount));
        let listers = self.listed.get(uri).into_iter().flatten().filter(eligible);
        listers.max_by_key(|claim| seniority(claim)).or_else(|| {
            let fitting = self.templates.iter().filter_map(|(text, claim)| {
                let fit = template::fit(text, uri).filter(|_| eligible(&claim))?;
                let selection = mounts[claim.mount].selection.as_ref();
                selection.is_none_or(|selection| selection.admits(uri)).then_some((fit, claim))
            });
            fitting.max_by_key(|&(fit, claim)| (fit, seniority(claim))).map(|(_, claim)| claim)
        })
    }

    /// Returns the only mount that uses the scheme of `uri`, if there is exactly one.
    fn sole_user(&self, uri: &str) -> Option<usize> {
        let scheme = &uri[..=uri.find(':')?];
        let listed =
            self.listed.iter().flat_map(|(key, all)| all.iter().map(move |claim| (key, claim)));
        let known = listed.chain(self.templates.iter().map(|(key, claim)| (key, claim)));
        let mut users = known.filter(|(key, _)| key.starts_with(scheme)).map(|(_, it)| it.mount);
        let first = users.next()?;
        users.all(|mount| mount == first).then_some(first)
    }
}
