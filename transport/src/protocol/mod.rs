//! The protocol details that the server and client sides share: headers, methods and `_meta`.

pub(crate) mod headers;
pub(crate) mod hop;
pub(crate) mod methods;
pub(crate) mod mirrored;
pub(crate) mod tasks;
pub(crate) mod typed;
