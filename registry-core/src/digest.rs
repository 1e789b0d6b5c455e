use sha2::{Digest, Sha256};

/// Returns the SHA-256 of `parts`, each followed by a zero byte, in hexadecimal.
pub(crate) fn hex_digest(parts: &[&str]) -> String {
    let hasher = (parts.iter())
        .fold(Sha256::new(), |hasher, part| hasher.chain_update(part).chain_update([0]));
    hex::encode(hasher.finalize())
}
