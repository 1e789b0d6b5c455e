#![doc = include_str!("../README.md")]

mod api;
mod assets;
mod failure;
mod html;
mod pages;
mod site;
mod state;

pub use self::{
    api::openapi,
    site::Admin,
    state::{ClientCommand, Host, Parts, Reopened},
};
