//! Reads a spec. Its JSON stays unparsed until a part is needed, so responses and examples, which
//! are most of a large spec, cost almost nothing, and long numbers keep their digits.

mod documents;
mod location;
mod media;
mod node;
mod operations;
mod security;
mod servers;
mod text;
mod yaml;

pub(crate) use self::{
    documents::{Documents, Fetch, Target, address_of},
    location::Location,
    media::Media,
    node::{Node, members},
    operations::{Operation, Spec},
    security::{Scheme, Slot},
    servers::{Server, Servers},
    text::{MAX_BYTES, check_file, read_file, too_large},
};
