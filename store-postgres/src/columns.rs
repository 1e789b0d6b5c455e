//! Converts values to a statement's parameters, and back from its columns.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mcpweave_registry_core::{ServiceId, storage::StorageError};
use serde_json::json;
use tokio_postgres::{
    Row,
    types::{FromSql, ToSql, Type},
};

/// A value that knows its SQL type. A statement that is not prepared has to be told each.
pub(crate) trait Parameter: Sync {
    fn typed(&self) -> (&(dyn ToSql + Sync), Type);
}

macro_rules! parameters {
    ($($rust:ty => $sql:ident,)*) => {$(
        impl Parameter for $rust {
            fn typed(&self) -> (&(dyn ToSql + Sync), Type) {
                (self, Type::$sql)
            }
        }
    )*};
}

parameters! {
    bool => BOOL,
    i64 => INT8,
    Option<i64> => INT8,
    Vec<i64> => INT8_ARRAY,
    Vec<Option<i64>> => INT8_ARRAY,
    &[u8] => BYTEA,
    Option<&[u8]> => BYTEA,
    Vec<&[u8]> => BYTEA_ARRAY,
    Vec<Option<&[u8]>> => BYTEA_ARRAY,
    Vec<Vec<u8>> => BYTEA_ARRAY,
    Vec<Option<Vec<u8>>> => BYTEA_ARRAY,
    Option<Vec<Vec<u8>>> => BYTEA_ARRAY,
}

/// Returns one value of each item, as an array for `unnest`.
pub(crate) fn each<'a, T, V>(items: &'a [T], value: impl Fn(&'a T) -> V) -> Vec<V> {
    items.iter().map(value).collect()
}

pub(crate) fn bytes(text: &Option<String>) -> Option<&[u8]> {
    text.as_deref().map(str::as_bytes)
}

pub(crate) fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn milliseconds(time: SystemTime) -> i64 {
    bigint(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis())
}

pub(crate) fn encode_service(id: &ServiceId) -> Vec<u8> {
    json!([id.agent, id.name, id.inline, id.project]).to_string().into_bytes()
}

/// Reads a row's columns by name.
pub(crate) struct Columns(pub(crate) Row);

impl Columns {
    fn get<'a, T: FromSql<'a>>(&'a self, name: &str) -> Result<T, StorageError> {
        self.0.try_get(name).map_err(|error| StorageError::Backend(error.into()))
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool, StorageError> {
        self.get(name)
    }

    pub(crate) fn optional_number(&self, name: &str) -> Result<Option<u64>, StorageError> {
        Ok(self.get::<Option<i64>>(name)?.map(i64::unsigned_abs))
    }

    pub(crate) fn number(&self, name: &str) -> Result<u64, StorageError> {
        self.get(name).map(i64::unsigned_abs)
    }

    pub(crate) fn time(&self, name: &str) -> Result<SystemTime, StorageError> {
        Ok(UNIX_EPOCH + Duration::from_millis(self.number(name)?))
    }

    pub(crate) fn optional_text(&self, name: &str) -> Result<Option<String>, StorageError> {
        let text = self.get::<Option<Vec<u8>>>(name)?.map(String::from_utf8).transpose();
        text.map_err(|error| StorageError::Backend(error.utf8_error().into()))
    }

    pub(crate) fn text(&self, name: &str) -> Result<String, StorageError> {
        self.optional_text(name).map(Option::unwrap_or_default)
    }

    /// Returns `None` for a null, and for a form that only a later release knows.
    pub(crate) fn service(&self) -> Result<Option<ServiceId>, StorageError> {
        let parts = serde_json::from_str::<(_, String, _, _)>(&self.text("service")?).ok();
        Ok(parts.map(|(agent, name, inline, project)| {
            let mut id = ServiceId::global(name);
            (id.agent, id.inline, id.project) = (agent, inline, project);
            id
        }))
    }
}
