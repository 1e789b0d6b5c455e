#![doc = include_str!("../README.md")]

mod block;
mod shape;
mod truncate;

pub use self::shape::Shape;
