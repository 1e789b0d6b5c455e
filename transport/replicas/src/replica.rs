//! How one gateway is named to the others.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// One run of a gateway.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(Arc<str>, Arc<str>)", into = "(Arc<str>, Arc<str>)")]
pub struct Replica {
    pub(crate) id: Arc<str>,
    pub(crate) address: Arc<str>,
}

impl From<(Arc<str>, Arc<str>)> for Replica {
    fn from((id, address): (Arc<str>, Arc<str>)) -> Self {
        Self { id, address }
    }
}

impl From<Replica> for (Arc<str>, Arc<str>) {
    fn from(replica: Replica) -> Self {
        (replica.id, replica.address)
    }
}
