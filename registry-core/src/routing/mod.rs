//! Serves several providers as one: names their tools, and routes each call.

mod links;
mod mount;
mod naming;
mod resources;
mod surface;
mod table;
mod template;
mod views;

pub use mount::{Mount, Offer, Selection};
pub use naming::served_name;
pub use surface::{About, Surface};
pub use template::fit as template_fit;
