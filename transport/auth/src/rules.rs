//! Decides what a credential may reach, from the stored tokens, grants and blocks.

use std::{
    collections::{HashMap, HashSet},
    num::NonZeroU32,
    time::SystemTime,
};

use mcpweave_registry_core::{Identity, IdentityKind};

use crate::{Forbidden, Grant, Grantee, Reach, Target, TokenInfo, identity::Claims};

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

impl Rules {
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
                granted: Reach::all(),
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
        let (granted, scopes) = match trusts_scopes {
            true => (Reach::all(), claims.scopes.clone()),
            false => (
                own.into_iter()
                    .chain(of_groups.clone())
                    .fold(Reach::default(), |all, it| all.and(&it.reach)),
                Some(claims.scopes.clone()).filter(|it| !it.is_empty()).unwrap_or_else(Reach::all),
            ),
        };
        Standing {
            identity: claims.identity.clone(),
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
