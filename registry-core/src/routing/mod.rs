//! Several providers served as one: the names that their tools get, and where each call goes.

mod naming;
mod surface;
mod table;
mod template;

pub(crate) use surface::Surface;
pub(crate) use table::Mount;
