//! One gateway's view of all the gateways on its database.

use std::{
    collections::HashSet,
    fmt,
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    SharedRates,
    storage::{Journal, Store},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, sleep};

use crate::{
    Error, Link, Replica,
    peers::Peers,
    rates::Rates,
    records::Records,
    secret::{Secret, random_text},
};

const FOLLOWING_INTERVAL: Duration = Duration::from_millis(500);
/// An announcement only says where to look. Whether a gateway is alive is seen on the link to it.
const ANNOUNCEMENT_LIFETIME: Duration = Duration::from_secs(15 * 60);
const TAG: &str = "tag";

/// What [`Replicas::open`] needs.
#[non_exhaustive]
pub struct Settings {
    store: Arc<dyn Store>,
    journal: Arc<dyn Journal>,
    address: String,
    /// Only gateways of the same group can reach each other.
    pub group: String,
    /// Whether to announce this gateway, and to follow all records. Otherwise the journal is read only
    /// when something is missing, and other gateways are known only from their seals.
    pub expects_others: bool,
}

impl Settings {
    /// `address` is the `HOST:PORT` at which other gateways reach this one.
    pub fn new(
        store: Arc<dyn Store>,
        journal: Arc<dyn Journal>,
        address: impl Into<String>,
    ) -> Self {
        Self {
            store,
            journal,
            address: address.into(),
            group: String::new(),
            expects_others: false,
        }
    }
}

/// This gateway among the others.
pub struct Replicas {
    pub(crate) own: Replica,
    pub(crate) peers: Peers,
    pub(crate) records: Records,
    pub(crate) rates: Rates,
    secret: Secret,
    group: String,
    tag: String,
    expects_others: bool,
    is_leaving: AtomicBool,
}

impl fmt::Debug for Replicas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.own.fmt(f)
    }
}

impl Replicas {
    /// Reads the shared secret, or creates it.
    pub async fn open(settings: Settings) -> Result<Arc<Self>, Error> {
        let Settings { store, journal, address, group, expects_others } = settings;
        let secret = Secret::read(&*store, &*journal).await?;
        let own = Replica { id: random_text::<6>()?.into(), address: address.into() };
        let this = Self {
            peers: Peers::new(own.clone(), secret.key(&format!("link {group}"))),
            records: Records::new(journal, own.clone(), expects_others),
            rates: Rates::default(),
            tag: secret.seal(TAG, &own)? + ".",
            own,
            secret,
            group,
            expects_others,
            is_leaving: AtomicBool::new(false),
        };
        if expects_others {
            this.read_announcements().await?;
        }
        Ok(Arc::new(this))
    }

    /// Returns this gateway.
    pub fn own(&self) -> &Replica {
        &self.own
    }

    /// Returns a name for the gateways that act as one with this: its group if it expects others, and
    /// else its address, which only its own later runs have.
    pub fn cluster(&self) -> &str {
        if self.expects_others { &self.group } else { &self.own.address }
    }

    /// Returns [`Settings::expects_others`].
    pub fn expects_others(&self) -> bool {
        self.expects_others
    }

    /// Returns how many other gateways this one has a connection to.
    pub fn connected_others(&self) -> usize {
        self.peers.connected()
    }

    /// Returns a key for `purpose` that all the gateways have.
    pub fn key(&self, purpose: &str) -> [u8; 32] {
        self.secret.key(purpose)
    }

    /// Encrypts `content`, so that it opens only with the same `binding`. The text is safe in a URL,
    /// and its first 32 characters are random.
    pub fn seal(&self, binding: &str, content: &impl Serialize) -> Result<String, Error> {
        self.secret.seal(binding, content)
    }

    /// Returns `None` if `sealed` has been changed, or was made for another binding or database.
    pub fn open_seal<T: DeserializeOwned>(&self, binding: &str, sealed: &str) -> Option<T> {
        self.secret.open(binding, sealed)
    }

    /// Returns what to put before the id of something that only this gateway has. It ends with a dot.
    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// Returns the link to the gateway whose [tag](Self::tag) `id` begins with, if that is another.
    pub fn link_named_in(&self, id: &str) -> Option<Arc<Link>> {
        let (tag, _) = id.split_once('.').filter(|_| !id.starts_with(&self.tag))?;
        self.peers.link(&self.secret.open(TAG, tag)?)
    }

    /// Writes this gateway's records, and follows the others'. Never returns.
    pub async fn run(&self) {
        tokio::join!(self.records.write_forever(&self.peers), self.follow_others());
    }

    /// From now on, nothing is given to this gateway that another can take.
    pub fn begin_leaving(&self) {
        self.is_leaving.store(true, SeqCst);
        if self.expects_others {
            self.end(&self.announcement_key(&self.own.id), ANNOUNCEMENT_LIFETIME);
        }
    }

    /// Waits a short time for the queued records to be written.
    pub async fn flush(&self) {
        self.records.written(None).await;
    }

    /// Returns whether this gateway has [begun to leave](Self::begin_leaving).
    pub fn is_leaving(&self) -> bool {
        self.is_leaving.load(SeqCst)
    }

    fn announcement_key(&self, id: &str) -> String {
        format!("replica {} {id}", self.group)
    }

    async fn read_announcements(&self) -> Result<Vec<Arc<Link>>, Error> {
        self.records.follow().await?;
        Ok(self.peers.set_announced(&self.records.holders_under(&self.announcement_key(""))))
    }

    /// Returns the other gateways that have announced this one's address.
    fn namesakes(&self) -> Vec<Replica> {
        let mut all = self.records.holders_under(&self.announcement_key(""));
        all.retain(|it| it.address == self.own.address && *it != self.own);
        all
    }

    async fn follow_others(&self) {
        if !self.expects_others {
            return;
        }
        let (mut next_announcement, mut links, mut reported) =
            (Instant::now(), Vec::new(), HashSet::new());
        // Those that were there first are earlier runs of this gateway.
        let mut namesakes = self.namesakes();
        loop {
            if Instant::now() >= next_announcement && !self.is_leaving() {
                self.save(&self.announcement_key(&self.own.id), None, ANNOUNCEMENT_LIFETIME);
                next_announcement = Instant::now() + ANNOUNCEMENT_LIFETIME / 3;
            }
            links = self.read_announcements().await.unwrap_or(links);
            let now = self.namesakes();
            if now.iter().any(|it| !namesakes.contains(it)) {
                tracing::warn!(
                    "another replica also gives {} as its address; give each its own with --advertise",
                    self.own.address
                );
            }
            namesakes = now;
            // A gateway that is stopping takes no new connection, so each link is opened in advance.
            let broken: Vec<_> = links.iter().filter(|link| !link.is_connected()).collect();
            reported.retain(|id| broken.iter().any(|link| link.replica().id == *id));
            for link in broken {
                let Replica { id, address } = link.replica();
                if let Some(reason) = link.failure().filter(|_| reported.insert(id.clone())) {
                    tracing::warn!(
                        "cannot reach the replica at {address}: {reason}; if it is running, check its --advertise"
                    );
                }
                let link = link.clone();
                tokio::spawn(async move { link.is_reachable().await });
            }
            sleep(FOLLOWING_INTERVAL).await;
        }
    }
}

#[async_trait]
impl SharedRates for Replicas {
    async fn take(&self, owner: &str, limit: NonZeroU32) -> Result<(), Duration> {
        self.rates.count_for_all(&self.peers, owner, limit, false).await.map_or(Ok(()), Err)
    }

    async fn give_back(&self, owner: &str, limit: NonZeroU32) {
        self.rates.count_for_all(&self.peers, owner, limit, true).await;
    }
}
