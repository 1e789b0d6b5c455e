#![doc = include_str!("../README.md")]

mod cipher;
mod error;
mod journal;
mod key;
mod named;
mod store;

pub use self::{
    cipher::Cipher,
    error::KeyError,
    journal::EncryptedJournal,
    key::MasterKey,
    named::{CommandRunner, FileReader, SecretError, SecretInfo, Secrets, Source},
    store::{EncryptedStore, KeyChangeWrites},
};
