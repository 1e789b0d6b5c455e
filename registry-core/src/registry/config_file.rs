//! A registry whose services are those of a config file.

use std::collections::{HashMap, HashSet};

use super::{Error, Registry, record};
use crate::{
    config::{Diagnostic, Source},
    storage::Batch,
};

impl Registry {
    /// Makes the services of `config` the only ones, and returns what its author should be told.
    ///
    /// Services that are unchanged keep running. An entry with an error costs only itself: it is
    /// left out, or stays as it was. Only a config that cannot be read at all is an `Err`.
    pub async fn load_config(&self, config: &Source) -> Result<Vec<Diagnostic>, Error> {
        let reading = self.reader().read(config);
        if reading.is_unreadable() {
            return Err(Error::Config(reading.diagnostics));
        }
        let stored = self.pool.store.snapshot(record::KIND, None).await?.documents;
        let mut stored: HashMap<_, _> = stored.into_iter().map(|it| (it.key, it.body)).collect();
        let mut batch = Batch::default();
        for (key, body) in reading.services.iter().flat_map(record::documents) {
            if stored.remove(&key).as_ref() != Some(&body) {
                batch.put(&key, body);
            }
        }
        let errors = reading.diagnostics.iter().filter(|found| found.is_error());
        let broken: HashSet<_> = errors.filter_map(|error| error.service.as_ref()).collect();
        for key in stored.keys().filter(|key| !broken.contains(&key.name)) {
            batch.delete(key);
        }
        self.pool.store.apply(batch).await?;
        self.pool.converge().await?;
        Ok(reading.diagnostics)
    }
}
