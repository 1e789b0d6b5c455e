//! The other gateways, and the order in which they are responsible for a key.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::{Mutex, RwLock};
use sha2::{Digest, Sha256};

use crate::{Link, Replica, tls::Tls};

pub(crate) struct Peers {
    own: Replica,
    seed: [u8; 32],
    /// A gateway that stays alone never sets this up.
    tls: OnceLock<Option<Tls>>,
    links: Mutex<HashMap<Arc<str>, Arc<Link>>>,
    /// The gateways that have announced themselves, each with a hash of its id.
    announced: RwLock<Vec<(u64, Arc<Link>)>>,
}

fn hash(text: &str) -> u64 {
    Sha256::digest(text).iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

impl Peers {
    pub(crate) fn new(own: Replica, seed: [u8; 32]) -> Self {
        Self {
            own,
            seed,
            tls: OnceLock::new(),
            links: Mutex::default(),
            announced: RwLock::default(),
        }
    }

    pub(crate) fn tls(&self) -> Option<&Tls> {
        self.tls.get_or_init(|| Tls::new(&self.seed)).as_ref()
    }

    /// Returns `None` for this gateway itself, and for the one whose address it has taken.
    pub(crate) fn link(&self, replica: &Replica) -> Option<Arc<Link>> {
        if replica.address == self.own.address {
            return None;
        }
        let (connector, mut links) = (&self.tls()?.connector, self.links.lock());
        Some(
            links
                .entry(replica.id.clone())
                .or_insert_with(|| Link::new(replica.clone(), connector.clone()))
                .clone(),
        )
    }

    /// Replaces the announced gateways, and returns the links to them.
    pub(crate) fn set_announced(&self, replicas: &[Replica]) -> Vec<Arc<Link>> {
        let links: Vec<_> = replicas.iter().filter_map(|replica| self.link(replica)).collect();
        *self.announced.write() =
            links.iter().map(|link| (hash(&link.replica().id), link.clone())).collect();
        // A link that has failed is kept for a while, so that it is not waited for again and again.
        let mut all = self.links.lock();
        if all.len() > 2 * links.len() + 100 {
            all.retain(|_, link| link.is_connected() || Arc::strong_count(link) > 1);
        }
        links
    }

    pub(crate) fn connected(&self) -> usize {
        self.links.lock().values().filter(|link| link.is_connected()).count()
    }

    /// Returns the gateways in the order in which they are responsible for `key`, with `None` for this
    /// one. All gateways find the same order, and one that joins or leaves changes only its own place
    /// in it (rendezvous hashing).
    pub(crate) fn ranking(&self, key: &str) -> Vec<Option<Arc<Link>>> {
        let (announced, key) = (self.announced.read(), hash(key));
        let others = announced.iter().map(|(id, link)| (*id, Some(link.clone())));
        let mut all: Vec<_> = others.chain([(hash(&self.own.id), None)]).collect();
        all.sort_by_key(|(id, _)| (id ^ key).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        all.into_iter().map(|(_, link)| link).collect()
    }
}
