//! The link that opens the dashboard once, and the session that it is exchanged for.

use std::io;

use mcpweave_registry_core::Caller;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

/// Secrets are kept and compared as digests, so that a comparison's timing says nothing about them.
type SecretDigest = [u8; 32];

#[derive(Default)]
pub(crate) struct Launch(Mutex<Secrets>);

#[derive(Default)]
struct Secrets {
    code: Option<(SecretDigest, Caller)>,
    sessions: Vec<(SecretDigest, Caller)>,
}

fn new_secret() -> io::Result<(String, SecretDigest)> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    let secret = hex::encode(bytes);
    let digest = digest(&secret);
    Ok((secret, digest))
}

fn digest(secret: &str) -> SecretDigest {
    Sha256::digest(secret).into()
}

impl Launch {
    /// Returns a code that signs in as `caller`. An earlier code that is still unused stops working.
    pub(crate) fn new_code(&self, caller: Caller) -> io::Result<String> {
        let (code, digest) = new_secret()?;
        self.0.lock().code = Some((digest, caller));
        Ok(code)
    }

    /// Uses up `code`, and returns the token of a new session.
    pub(crate) fn redeem(&self, code: &str) -> Option<String> {
        let ((token, token_digest), mut secrets) = (new_secret().ok()?, self.0.lock());
        let (_, caller) = secrets.code.take_if(|(known, _)| *known == digest(code))?;
        secrets.sessions.push((token_digest, caller));
        Some(token)
    }

    pub(crate) fn caller_of(&self, token: &str) -> Option<Caller> {
        let given = digest(token);
        self.0
            .lock()
            .sessions
            .iter()
            .find(|(known, _)| *known == given)
            .map(|(_, caller)| caller.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_and_is_no_session() {
        let launch = Launch::default();
        let code = launch.new_code(Caller::default()).unwrap();
        assert!(launch.caller_of(&code).is_none());
        assert_eq!(launch.redeem(""), None);

        let token = launch.redeem(&code).unwrap();

        assert!(launch.caller_of(&token).is_some());
        assert_eq!((launch.redeem(&code), launch.redeem(&token)), (None, None));
    }
}
