#![doc = include_str!("../README.md")]

mod address;
mod columns;
mod copy;
mod database;
mod error;
mod journal;
mod lease;
mod runs;
mod schema;
mod shared_records;
mod store;

pub use self::{error::Error, journal::PostgresJournal, store::PostgresStore};

/// Connects to the database at `url`, and creates or upgrades its tables as needed.
///
/// `url` is a [connection URI](https://www.postgresql.org/docs/current/libpq-connect.html#LIBPQ-CONNSTRING-URIS).
pub async fn open(url: &str) -> Result<(PostgresStore, PostgresJournal), Error> {
    let database = database::Database::new(address::Address::parse(url)?)?;
    schema::migrate(&database).await?;
    Ok((PostgresStore::open(database.clone()).await?, PostgresJournal::new(database)))
}
