//! The variables that a server's process inherits.

use std::{
    env,
    ffi::{OsStr, OsString},
};

use mcpweave_config::Local;

/// The variables that programs need in order to run at all.
const UNIX: &str =
    "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER __CF_USER_TEXT_ENCODING";
const WINDOWS: &str = "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT \
    PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE \
    SYSTEMROOT TEMP TMP USERDOMAIN USERNAME USERPROFILE WINDIR";
/// The variables that programs need behind a proxy, or with a private certificate authority.
const NETWORK: &str = "ALL_PROXY HTTPS_PROXY HTTP_PROXY NO_PROXY all_proxy http_proxy https_proxy \
    no_proxy CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE";

pub(crate) fn same_variable(name: &OsStr, known: &str) -> bool {
    if cfg!(windows) { name.eq_ignore_ascii_case(known) } else { name == known }
}

/// Returns the variables of this process that a server inherits, except the `withheld` ones.
pub fn inherited_variables(
    local: &Local,
    withheld: &[String],
) -> impl Iterator<Item = (OsString, OsString)> {
    env::vars_os().filter(|(name, _)| {
        let mut minimal = [UNIX, WINDOWS, NETWORK].into_iter().flat_map(str::split_whitespace);
        // These hold the gateway's token, and would make a nested gateway serve our surface.
        let is_ours =
            name.as_encoded_bytes().starts_with(b"MCPWEAVE_") || same_variable(name, "COMPOSITE");
        minimal.any(|needed| same_variable(name, needed))
            || local.inherit_env
                && !is_ours
                && !withheld.iter().any(|held| same_variable(name, held))
    })
}
