mod journal;
mod store;

pub use journal::MemoryJournal;
pub use store::MemoryStore;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::contract;

    #[tokio::test]
    async fn the_store_keeps_the_contract() {
        contract::check_store(async || MemoryStore::default()).await;
    }

    #[tokio::test]
    async fn the_journal_keeps_the_contract() {
        contract::check_journal(async || MemoryJournal::default()).await;
        contract::check_shared_records(&MemoryJournal::default()).await;
    }
}
