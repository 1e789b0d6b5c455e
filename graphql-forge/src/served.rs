//! The version of a folder that is being served.

use std::{collections::HashSet, sync::Arc};

use arc_swap::ArcSwap;
use mcpweave_registry_core::{Catalog, ListKind};
use tokio::sync::watch;

use crate::{explore::Explorer, folder::Folder, tool::Tool};

/// The last load that succeeded.
pub(crate) struct Served {
    pub(crate) folder: ArcSwap<Folder>,
    pub(crate) catalog: watch::Sender<Arc<Catalog>>,
}

impl Served {
    pub(crate) fn new(folder: Folder) -> Self {
        let catalog = watch::Sender::new(Arc::new(catalog(&folder)));
        Self { folder: ArcSwap::from_pointee(folder), catalog }
    }

    pub(crate) fn replace(&self, folder: Folder) {
        let catalog = Arc::new(catalog(&folder));
        self.folder.store(Arc::new(folder));
        self.catalog.send_if_modified(|old| std::mem::replace(old, catalog) != *old);
    }
}

fn catalog(folder: &Folder) -> Catalog {
    let mut catalog = Catalog::default();
    catalog.name = folder.settings.name.clone();
    let mut listed = HashSet::new();
    let exploring =
        folder.explorer.iter().flat_map(Explorer::definitions).map(|it| (ListKind::Tools, it));
    for (kind, definition) in folder.tools.values().flat_map(Tool::definitions).chain(exploring) {
        if listed.insert((kind, definition.key().to_owned())) {
            catalog.list_mut(kind).push(definition);
        }
    }
    catalog
}
