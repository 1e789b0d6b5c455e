#![doc = include_str!("../README.md")]

pub mod lines;
pub mod message;
pub mod pacing;
pub mod salvage;

pub use mcpweave_json::{Json, Object};
