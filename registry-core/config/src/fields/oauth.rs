//! The settings of an OAuth client, as Gemini CLI, opencode, Claude Code, Cursor and MCPStore write
//! them.

use super::members::{Member, Pair, flag};
use crate::{OAuth, closest, problem::Problems, spelling, syntax::Node};

const OWN_PARAMETERS: [&str; 8] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "redirect_uri",
    "resource",
    "response_type",
    "scope",
    "state",
];

/// Whether the value of `oauth` or `auth` is about an OAuth client. Others use `auth` for anything.
pub(super) fn is_client(key: &str, node: &Node) -> bool {
    let names_client = |(key, _): &(String, Node)| spelling::same(key, "client_id");
    let is_oauth = node.scalar_at("type").is_some_and(|kind| kind.starts_with("oauth"));
    node.is_map() && (key == "oauth" || is_oauth || node.members().iter().any(names_client))
}

pub(super) fn read(whole: Member<'_>, problems: &mut Problems) -> OAuth {
    let mut oauth = OAuth::default();
    for (key, node) in whole.node.members().iter().filter(|(_, node)| !node.is_blank()) {
        let member = Member { key, node, ..whole };
        let mut text = || problems.keep(member.text()).map(str::to_owned);
        match spelling::fold(key).as_str() {
            "clientid" => oauth.client_id = text(),
            "clientsecret" => oauth.client_secret = text().map(Into::into),
            "redirecturi" => oauth.redirect_uri = text(),
            "issuer" => oauth.issuer = text(),
            "authorizationurl" | "authorizationendpoint" => oauth.authorization_url = text(),
            "tokenurl" | "tokenendpoint" => oauth.token_url = text(),
            "revocationurl" | "revocationendpoint" => oauth.revocation_url = text(),
            "clientmetadataurl" => oauth.client_metadata_url = text(),
            "resource" if flag(node) == Some(false) => oauth.resource = Some(String::new()),
            "resource" => oauth.resource = text(),
            "authorizationparams" => {
                for Pair { name, value, .. } in member.pairs('=', problems) {
                    if OWN_PARAMETERS.contains(&name) {
                        problems.push(member.error(format_args!(
                            "cannot set `{name}`, which the login itself sends"
                        )));
                    }
                    oauth.authorization_params.insert(name.into(), value.into());
                }
            }
            "callbackport" => match node.scalar().and_then(|it| it.trim().parse::<u16>().ok()) {
                Some(port) => {
                    oauth.redirect_uri = Some(format!("http://localhost:{port}/callback"))
                }
                None => problems.push(member.error("must be a port, such as 8080")),
            },
            "scope" | "scopes" if node.is_list() => {
                oauth.scopes = problems.keep(member.texts()).unwrap_or_default();
            }
            "scope" | "scopes" => {
                oauth.scopes =
                    text().unwrap_or_default().split_whitespace().map(Into::into).collect();
            }
            "granttype" | "grant" => {
                let grants = [("authorization_code", false), ("client_credentials", true)];
                oauth.client_credentials = problems.keep(member.choice(grants)).unwrap_or(false);
            }
            "type" if node.scalar() == Some("oauth_client_credentials") => {
                oauth.client_credentials = true
            }
            "peruser" => oauth.per_user = problems.keep(member.flag()).unwrap_or(false),
            "privateissuer" => oauth.private_issuer = problems.keep(member.flag()).unwrap_or(false),
            // Keeping this as an unknown key would run every caller on the shared login.
            _ if closest(key, ["per_user"]).is_some() => {
                problems
                    .push(member.error("is not a key of `oauth`").fix("did you mean `per_user`?"));
            }
            _ => _ = oauth.extra.0.insert(key.clone(), node.to_value()),
        }
    }
    if oauth.per_user && oauth.client_credentials {
        problems.push(whole.error("has both `per_user` and client credentials").fix("keep one"));
    }
    if oauth.client_credentials && (oauth.client_id.is_none() || oauth.client_secret.is_none()) {
        problems.push(whole.error("needs `client_id` and `client_secret` for client credentials"));
    }
    oauth
}
