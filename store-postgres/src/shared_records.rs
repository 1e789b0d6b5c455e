//! The journal's table of the records that gateways share.

use std::time::Duration;

use mcpweave_registry_core::storage::{SharedRecord, StorageError};

use crate::{
    columns::{Columns, Parameter, bigint, each},
    database::Database,
};

const SELECT: &str = "
    SELECT *, (extract(epoch FROM expires - now()) * 1000)::bigint AS left_ms
    FROM mcpweave_shared_records WHERE expires > now()";

fn read(row: &Columns) -> Result<SharedRecord, StorageError> {
    let lifetime = Duration::from_millis(row.number("left_ms")?);
    Ok(SharedRecord::new(row.text("key")?, row.number("version")?, row.text("text")?, lifetime))
}

pub(crate) async fn get(
    database: &Database,
    key: &str,
) -> Result<Option<SharedRecord>, StorageError> {
    let rows = database.query(&format!("{SELECT} AND key = $1"), &[&key.as_bytes()]).await?;
    rows.first().map(read).transpose()
}

pub(crate) async fn after(
    database: &Database,
    version: u64,
    limit: usize,
) -> Result<Vec<SharedRecord>, StorageError> {
    let select = format!("{SELECT} AND version > $1 ORDER BY version LIMIT $2");
    database.query(&select, &[&bigint(version), &bigint(limit)]).await?.iter().map(read).collect()
}

pub(crate) async fn write(
    database: &Database,
    records: &[SharedRecord],
) -> Result<Vec<Option<u64>>, StorageError> {
    let parameters: [&dyn Parameter; 4] = [
        &each(records, |it| it.key.as_bytes()),
        &each(records, |it| bigint(it.version)),
        &each(records, |it| bigint(it.lifetime.as_millis())),
        &each(records, |it| it.text.as_bytes()),
    ];
    let rows =
        database.query("SELECT mcpweave_share($1, $2, $3, $4) AS version", &parameters).await?;
    rows.iter().map(|row| row.optional_number("version")).collect()
}
