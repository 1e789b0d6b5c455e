//! Decides where an entry's headers and token go, by the spec's security schemes.

use mcpweave_registry_core::config::{Entry, OAuth, Remote};

use crate::spec::{Scheme, Slot};

/// The credentials that an entry has, without their values.
#[derive(Clone)]
pub(crate) struct Given {
    /// The names of the headers that it sets or forwards, in lower case.
    names: Vec<String>,
    /// What its own `Authorization` header holds, if that can be told.
    authorization: Option<Slot>,
    has_command: bool,
    has_oauth: bool,
    has_certificate: bool,
}

impl Given {
    pub(crate) fn of(entry: &Entry, remote: &Remote) -> Self {
        let names = remote.headers.keys().chain(&entry.forward_headers);
        let own =
            remote.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("authorization"));
        let kind = own.and_then(|(_, value)| value.expose().split(' ').next()).unwrap_or_default();
        let kinds = [("basic", Slot::Basic), ("bearer", Slot::Bearer)];
        Self {
            authorization: kinds
                .into_iter()
                .find(|(it, _)| it.eq_ignore_ascii_case(kind))
                .map(|it| it.1),
            names: names.map(|name| name.to_ascii_lowercase()).collect(),
            has_command: remote.token_command.is_some(),
            has_oauth: remote.oauth != OAuth::default(),
            has_certificate: remote.client_cert.is_some(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty() && !self.has_command && !self.has_oauth && !self.has_certificate
    }
}

/// Where the credentials go in the requests of one operation.
pub(crate) struct Placement {
    /// Each of the entry's headers that is not sent under its own name, with its slot if this operation
    /// takes it.
    pub(crate) moved: Vec<(String, Option<Slot>)>,
    /// Where a token goes, unless the operation takes other credentials.
    pub(crate) token: Option<Slot>,
    /// Every slot that the entry fills. No argument may fill one.
    filled: Vec<Slot>,
    /// What the operation needs and the entry lacks, with the fix.
    pub(crate) missing: Option<(String, String)>,
}

impl Default for Placement {
    fn default() -> Self {
        Self { moved: Vec::new(), token: Some(Slot::Bearer), filled: Vec::new(), missing: None }
    }
}

impl Placement {
    /// The operation accepts any one of `choices`, and needs all the schemes of that one.
    pub(crate) fn of(given: &Given, all: &[Scheme], choices: &[Vec<&Scheme>]) -> Self {
        let wanted: Vec<_> = match choices {
            // Many specs define a scheme, and forget to say that it applies.
            [] => all.iter().collect(),
            _ => choices.iter().flatten().copied().collect(),
        };
        let mut placement = Self::default();
        let is_wanted = |slot: &&Slot| wanted.iter().any(|scheme| scheme.slot == **slot);
        for name in &given.names {
            let Some(slot) = destination(name, &wanted, all) else {
                let kind = given.authorization.clone().filter(|_| name == "authorization");
                placement.filled.push(kind.unwrap_or_else(|| Slot::Header(name.clone())));
                continue;
            };
            placement.filled.push(slot.clone());
            placement.moved.push((name.clone(), Some(slot).filter(is_wanted).cloned()));
        }
        placement.filled.extend(given.has_certificate.then_some(Slot::Certificate));
        if !is_wanted(&&Slot::Bearer) {
            let slots =
                wanted.iter().map(|scheme| &scheme.slot).filter(|it| **it != Slot::Certificate);
            let open = slots.clone().find(|slot| given.has_command && !placement.provides(slot));
            // A bearer token would take the place of the password.
            let has_password = slots.clone().any(|slot| *slot == Slot::Basic)
                && placement.filled.contains(&Slot::Basic);
            placement.token =
                if has_password { None } else { open.cloned().or(Some(Slot::Bearer)) };
        }
        if given.has_command || given.has_oauth {
            placement.filled.extend(placement.token.clone());
        }
        let lacking =
            choices.iter().map(|choice| choice.iter().find(|it| !placement.provides(&it.slot)));
        let lacking = lacking.collect::<Option<Vec<_>>>();
        placement.missing = lacking.and_then(|each| Some(describe(each.first()?)));
        placement
    }

    /// Whether the entry puts anything into the header, query parameter or cookie of `slot`.
    pub(crate) fn fills(&self, slot: &Slot) -> bool {
        self.filled.iter().any(|filled| is_same_place(filled, slot))
    }

    /// Like [`fills`](Self::fills), but a password does not count for a token, nor the reverse.
    fn provides(&self, slot: &Slot) -> bool {
        let clashes = |filled: &Slot| {
            matches!((filled, slot), (Slot::Basic, Slot::Bearer) | (Slot::Bearer, Slot::Basic))
        };
        self.filled.iter().any(|filled| is_same_place(filled, slot) && !clashes(filled))
    }
}

fn is_same_place(left: &Slot, right: &Slot) -> bool {
    let is_same_part = match (left, right) {
        (Slot::Query(_), Slot::Query(_)) | (Slot::Cookie(_), Slot::Cookie(_)) => true,
        _ => is_header(left) && is_header(right),
    };
    is_same_part && left.name().eq_ignore_ascii_case(right.name())
}

fn is_header(slot: &Slot) -> bool {
    !matches!(slot, Slot::Query(_) | Slot::Cookie(_))
}

/// Returns the slot for the entry's header `name`, unless it is to be sent as it is. The name may be
/// that of a key, or of a scheme.
fn destination<'s>(name: &str, wanted: &[&'s Scheme], all: &'s [Scheme]) -> Option<&'s Slot> {
    let by_key = |schemes: &mut dyn Iterator<Item = &'s Scheme>| {
        let slots = schemes.map(|scheme| &scheme.slot);
        slots.filter(|slot| slot.name().eq_ignore_ascii_case(name)).min_by_key(|it| !is_header(it))
    };
    match by_key(&mut wanted.iter().copied()).or_else(|| by_key(&mut all.iter())) {
        Some(slot) => Some(slot).filter(|slot| !is_header(slot)),
        None => all.iter().find(|it| it.name.eq_ignore_ascii_case(name)).map(|it| &it.slot),
    }
}

fn describe(scheme: &Scheme) -> (String, String) {
    let (name, key) = (&scheme.name, scheme.slot.name());
    let add =
        |header: &str, value: &str| format!(r#"add `"{header:.80}": "{value}"` to `headers`"#);
    let (what, fix) = match scheme.slot {
        Slot::Header(_) => (format!("the header `{key:.80}`"), add(key, "${KEY}")),
        Slot::Query(_) | Slot::Cookie(_) => {
            let part = if matches!(scheme.slot, Slot::Query(_)) { "query" } else { "cookies" };
            let fix = format!("{}, and it is sent in the {part}", add(key, "${KEY}"));
            (format!("the key `{key:.80}`"), fix)
        }
        Slot::Basic => ("a user name and password".into(), add(name, "${USER}:${PASSWORD}")),
        Slot::Certificate => ("a client certificate".into(), "set `client_cert`".into()),
        Slot::Bearer => {
            let keys =
                if scheme.is_oauth { "`oauth` or `token_command`" } else { "`token_command`" };
            ("a bearer token".into(), format!("set {keys}, or {}", add(key, "Bearer ${TOKEN}")))
        }
    };
    (format!("{what} (the scheme `{name:.80}`)"), fix)
}
