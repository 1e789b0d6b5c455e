#![doc = include_str!("../README.md")]

mod encoder;
mod format;
mod requests;
mod results;
mod select;
mod token;
mod token_command;

pub use self::{
    encoder::Encoder,
    format::{Encoded, Format, MAX_INLINE_BYTES, minified},
    requests::{
        InvalidHeader, MAX_REPLY_BYTES, RETRIES, certificates, forwarded, header_map,
        wait_before_retry,
    },
    results::{add_note, arguments_of, describe_status, masked, stopped_early},
    select::select,
    token::{TOKEN_TTL, Token, Tokens, token_source},
    token_command::TokenCommand,
};
