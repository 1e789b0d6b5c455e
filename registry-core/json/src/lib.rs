#![doc = include_str!("../README.md")]

mod json;
mod object;
mod parts;

pub use json::{Json, JsonError};
pub use object::Object;
pub use parts::Items;
