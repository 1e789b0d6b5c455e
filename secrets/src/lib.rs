#![doc = include_str!("../README.md")]

mod cipher;
mod journal;
mod key;
mod named;
mod store;

pub use self::{
    cipher::Cipher,
    journal::EncryptedJournal,
    key::{KeyError, MasterKey},
    named::{CommandRunner, FileReader, SecretError, SecretInfo, Secrets, Source},
    store::{EncryptedStore, KeyChangeWrites},
};
