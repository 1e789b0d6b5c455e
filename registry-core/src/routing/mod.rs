//! Several providers served as one: the names that their tools get, and where each call goes.

mod links;
mod mount;
mod naming;
mod resources;
mod surface;
mod table;
mod template;

pub use mount::{Mount, Offer, Selection};
pub use naming::served_name;
pub use surface::{About, Surface};
pub use template::fit as template_fit;
