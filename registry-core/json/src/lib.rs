#![doc = include_str!("../README.md")]

mod json;
mod object;

pub use json::{Json, JsonError};
pub use object::Object;
