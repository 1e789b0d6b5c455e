//! JSON that is passed on as it came.
//!
//! A parsed tree would round large integers, refuse lone surrogates and cost ten times as much on
//! a large result. These types keep the text, and open only the level that is asked for.

mod json;
mod object;

pub use json::{Json, JsonError};
pub use object::Object;
