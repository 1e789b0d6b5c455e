//! The building blocks of the pages. They know nothing of the gateway.

mod address;
mod blocks;
mod controls;
mod icons;
mod json;
mod plot;
mod text;

pub(crate) use self::{
    address::Address,
    blocks::{Tone, badge, card, empty, notice, result_area, stat, status, table},
    controls::{Action, Field, Filters, Form, NAME_FIELD, checkbox},
    icons::icon,
    json::json_block,
    plot::{Plot, Series},
    text::{clock, count, duration, number, prose, relative, sentence, size},
};
