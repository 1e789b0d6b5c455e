//! Decides what a credential may reach, from the stored tokens, grants and blocks.

use std::{
    collections::{HashMap, HashSet},
    num::NonZeroU32,
    time::SystemTime,
};

use mcpweave_registry_core::{
    Identity, IdentityKind,
    storage::{Changes, Key, StorageError},
};

use crate::{
    Forbidden, Grant, Grantee, Grants, Reach, Target, TokenInfo, Tokens, grants, identity::Claims,
    tokens,
};

/// What the store says about access.
#[derive(Default, PartialEq)]
pub(crate) struct Rules {
    /// Whether a token has ever been created.
    pub(crate) is_locked: bool,
    /// The stored tokens, by the digests of their secrets.
    pub(crate) tokens: HashMap<String, TokenInfo>,
    pub(crate) grants: HashMap<Grantee, Grant>,
    pub(crate) blocked: HashSet<Grantee>,
}

/// What a request has proved.
pub(crate) enum Credential {
    /// A stored token, by the digest of its secret.
    Token(String),
    Jwt(Claims),
}

/// What the rules say about a credential, whatever the route.
pub(crate) struct Standing {
    pub(crate) identity: Identity,
    pub(crate) holder: String,
    pub(crate) rate: Option<NonZeroU32>,
    pub(crate) expires: Option<SystemTime>,
    pub(crate) is_blocked: bool,
    groups: Vec<String>,
    granted: Reach,
    /// What the credential itself is limited to.
    scopes: Reach,
}

/// Returns whether the mark that a token has been created is among the deleted documents.
pub(crate) fn may_unlock(changes: &Changes) -> bool {
    changes.deleted.iter().any(|key| key.kind == tokens::KIND && !key.owner.is_empty())
}

impl Rules {
    pub(crate) async fn read(tokens: &Tokens) -> Result<Self, StorageError> {
        let (issued, grants) = (tokens.issued().await?, Grants::new(tokens.store.clone()));
        Ok(Self {
            is_locked: issued.locked,
            tokens: issued.tokens.into_iter().collect(),
            grants: grants.list().await?.into_iter().map(|it| (it.grantee.clone(), it)).collect(),
            blocked: grants.blocked().await?.into_iter().collect(),
        })
    }

    /// Applies a store's changes, and returns whether any of them is about access.
    pub(crate) fn update(&mut self, changes: &Changes) -> bool {
        let block_kind = Key::of_block("").kind;
        let keys = || changes.written.iter().map(|it| &it.key).chain(&changes.deleted);
        let names = |kind: &str| -> HashSet<&str> {
            keys()
                .filter(|key| key.kind == kind && key.owner.is_empty())
                .map(|key| &*key.name)
                .collect()
        };
        let changed_tokens = names(tokens::KIND);
        if !changed_tokens.is_empty() {
            self.tokens.retain(|_, token| !changed_tokens.contains(&*token.name));
        }
        names(grants::KIND)
            .iter()
            .flat_map(|it| it.parse())
            .for_each(|it: Grantee| _ = self.grants.remove(&it));
        names(&block_kind)
            .iter()
            .flat_map(|it| it.parse())
            .for_each(|it: Grantee| _ = self.blocked.remove(&it));
        for document in &changes.written {
            match &*document.key.kind {
                tokens::KIND => {
                    self.is_locked = true;
                    self.tokens.extend(tokens::read(document));
                }
                grants::KIND => {
                    self.grants.extend(grants::read(document).map(|it| (it.grantee.clone(), it)))
                }
                kind if kind == block_kind => {
                    self.blocked.extend(document.key.name.parse::<Grantee>())
                }
                _ => {}
            }
        }
        keys().any(|key| [tokens::KIND, grants::KIND, &block_kind].contains(&&*key.kind))
    }
    /// Returns `None` for a token that is not stored, or no longer is.
    pub(crate) fn standing(
        &self,
        credential: &Credential,
        trusts_scopes: bool,
    ) -> Option<Standing> {
        match credential {
            Credential::Token(digest) => self.tokens.get(digest).map(|token| Standing {
                identity: Identity::new(IdentityKind::Token, &*token.name, &**digest),
                holder: digest.clone(),
                rate: token.rate,
                expires: token.expires,
                is_blocked: false,
                groups: Vec::new(),
                granted: Reach::all().and(&Reach::admin()),
                scopes: token.reach.clone(),
            }),
            Credential::Jwt(claims) => Some(self.standing_of_user(claims, trusts_scopes)),
        }
    }

    fn standing_of_user(&self, claims: &Claims, trusts_scopes: bool) -> Standing {
        let user = Grantee::User(claims.identity.name.to_string());
        let own = self.grants.get(&user);
        let of_groups =
            claims.groups.iter().filter_map(|name| self.grants.get(&Grantee::Group(name.clone())));
        let granted = own
            .into_iter()
            .chain(of_groups.clone())
            .fold(Reach::default(), |all, it| all.and(&it.reach));
        // Administration needs a grant even if scopes are trusted, since it lets its user run programs.
        let granted = if trusts_scopes { granted.and(&Reach::all()) } else { granted };
        let is_unlimited = claims.scopes.is_all() || claims.scopes.is_empty() && !trusts_scopes;
        let scopes =
            if is_unlimited { Reach::all().and(&Reach::admin()) } else { claims.scopes.clone() };
        let mut identity = claims.identity.clone();
        if !trusts_scopes {
            let groups = claims.groups.iter().map(|name| Grantee::Group(name.clone()));
            identity.grantees = groups.chain([user.clone()]).map(|it| it.to_string()).collect();
        }
        Standing {
            identity,
            holder: claims.holder.clone(),
            rate: own.and_then(|it| it.rate).or_else(|| of_groups.filter_map(|it| it.rate).max()),
            expires: Some(claims.expires),
            is_blocked: self.blocked.contains(&user),
            groups: claims.groups.clone(),
            granted,
            scopes,
        }
    }
}

impl Standing {
    pub(crate) fn check(&self, target: &Target) -> Result<(), Forbidden> {
        if self.is_blocked {
            Err(Forbidden::Blocked)
        } else if !self.granted.includes(target) {
            Err(Forbidden::NotGranted { groups: self.groups.join(", ") })
        } else if !self.scopes.includes(target) {
            Err(Forbidden::OutOfScope)
        } else {
            Ok(())
        }
    }

    pub(crate) fn is_limited(&self) -> bool {
        !(self.granted.is_all() && self.scopes.is_all())
    }
}
