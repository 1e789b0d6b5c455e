//! Tells from the name of a key, flag or parameter whether its value is a credential.

/// Words that mark a credential even at the end of a longer one, as in `apikey` and `PGPASSWORD`.
const SECRET_ENDINGS: &[&str] = &[
    "accesskey",
    "apikey",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "secrets",
    "signature",
    "token",
];
const SECRET_WORDS: &[&str] =
    &["auth", "bearer", "dsn", "jwt", "key", "keys", "pass", "pat", "pin", "pw", "pwd", "sig"];

/// Last words that say something about a credential without being one, as in `tokenUrl`.
const DESCRIPTIVE_WORDS: &[&str] = &[
    "dir", "endpoint", "file", "issuer", "limit", "method", "mode", "name", "path", "scope",
    "scopes", "type", "uri", "url", "var",
];

pub(crate) fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    let is_secret = |word: &String| {
        SECRET_WORDS.contains(&word.as_str())
            || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    words.iter().any(is_secret) && words[0] != "no" && !is_descriptive(name)
}

pub(super) fn is_descriptive(name: &str) -> bool {
    words(name).last().is_some_and(|word| DESCRIPTIVE_WORDS.contains(&word.as_str()))
}

/// Whether it names a common setting, as `AWS_REGION` does.
pub(super) fn is_setting_name(name: &str) -> bool {
    const LAST_WORDS: &str = "address agent branch bucket channel collection context database db env \
        domain editor environment format host hostname id index lang language level locale logname \
        mode model name namespace org organization profile project region repo role schema size \
        table tenant term timeout type tz user username version warehouse workspace zone";
    let last = words(name).pop().unwrap_or_default();
    LAST_WORDS.split(' ').any(|word| word == last)
}

/// Whether the text has the shape of a well-known provider's token.
pub(super) fn is_token(text: &str) -> bool {
    const PREFIXES: &[&str] = &[
        "AIza",
        "AKIA",
        "eyJ",
        "gho_",
        "ghp_",
        "ghs_",
        "github_pat_",
        "glpat-",
        "hf_",
        "mcpw_",
        "sbp_",
        "sk-",
        "sk_",
        "xox",
    ];
    text.len() >= 20 && PREFIXES.iter().any(|prefix| text.starts_with(prefix))
}

/// The words of a name in any style, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len());
    let mut after_lower_case = false;
    for character in name.chars() {
        if character.is_ascii_uppercase() && after_lower_case {
            spaced.push(' ');
        }
        after_lower_case = character.is_ascii_lowercase();
        let is_letter = character.is_alphabetic();
        spaced.push(if is_letter { character.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
