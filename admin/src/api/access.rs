//! Manages tokens, grants and blocks.

use std::num::NonZeroU32;

use mcpweave_transport::{Grantee, NewToken, Reach};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::common::{Body, Done, Name, Reply, Time, done, reply};
use crate::{
    failure::{Failure, Result},
    state::App,
};

fn names(reach: &Reach) -> Vec<String> {
    reach.names().map(str::to_owned).collect()
}

fn reach(names: Vec<String>) -> Result<Reach> {
    match names.is_empty() {
        true => Err(Failure::invalid("reach", "choose at least one thing that it reaches")),
        false => Ok(names.into_iter().collect()),
    }
}

fn rate(calls: Option<u32>) -> Result<Option<NonZeroU32>> {
    calls
        .map(NonZeroU32::try_from)
        .transpose()
        .map_err(|_| Failure::invalid("rate", "a rate must be at least 1"))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Tokens {
    pub(crate) tokens: Vec<Token>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Token {
    pub(crate) name: String,
    pub(crate) reach: Vec<String>,
    pub(crate) created: Time,
    pub(crate) expires: Option<Time>,
    /// Calls a minute.
    pub(crate) rate: Option<u32>,
}

/// List the tokens, without their secrets
#[utoipa::path(get, path = "/tokens", responses((status = OK, body = Tokens)))]
pub(crate) async fn list_tokens(app: App) -> Reply<Tokens> {
    let tokens = app.parts.tokens.list().await?.into_iter().map(|it| Token {
        reach: names(&it.reach),
        name: it.name,
        created: Time(it.created),
        expires: it.expires.map(Time),
        rate: it.rate.map(u32::from),
    });
    reply(Tokens { tokens: tokens.collect() })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TokenRequest {
    name: String,
    /// Any of `all`, `metrics`, `admin`, `composites/NAME`, `agents/ID` and `services/NAME`.
    reach: Vec<String>,
    /// How long it is valid, such as `30d`. By default it never expires.
    expires: Option<String>,
    /// Calls a minute. By default there is no limit.
    rate: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct CreatedToken {
    pub(crate) name: String,
    /// The secret. It is not stored, so this is the only reply that has it.
    pub(crate) token: String,
}

/// Create a token. From then on, every HTTP client needs one
#[utoipa::path(post, path = "/tokens", request_body = TokenRequest, responses((status = OK, body = CreatedToken)))]
pub(crate) async fn create_token(
    app: App,
    Body(request): Body<TokenRequest>,
) -> Reply<CreatedToken> {
    let (name, mut new) = (request.name.trim().to_owned(), NewToken::default());
    let lifetime = request.expires.as_deref().map(humantime::parse_duration).transpose();
    new.lifetime =
        lifetime.map_err(|_| Failure::invalid("expires", "give a span such as 12h or 30d"))?;
    (new.reach, new.rate) = (Some(reach(request.reach)?), rate(request.rate)?);
    reply(CreatedToken {
        token: app.parts.tokens.create(&name, new).await?.expose().to_owned(),
        name,
    })
}

/// Revoke a token, and end its sessions
#[utoipa::path(delete, path = "/tokens/{name}", responses((status = OK, body = Done)))]
pub(crate) async fn revoke_token(app: App, Name(name): Name) -> Reply<Done> {
    app.parts.tokens.revoke(&name).await?;
    done()
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Grants {
    pub(crate) grants: Vec<Grant>,
    /// The users who are refused, whatever they are granted.
    pub(crate) blocked: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grant {
    /// `user:SUBJECT` or `group:NAME`.
    pub(crate) who: String,
    /// As for a token.
    pub(crate) reach: Vec<String>,
    /// Calls a minute, for each user.
    pub(crate) rate: Option<u32>,
}

/// List the grants and the blocked users
#[utoipa::path(get, path = "/grants", responses((status = OK, body = Grants)))]
pub(crate) async fn list_grants(app: App) -> Reply<Grants> {
    let (grants, blocked) = (app.parts.grants.list().await?, app.parts.grants.blocked().await?);
    reply(Grants {
        grants: grants
            .iter()
            .map(|it| Grant {
                who: it.grantee.to_string(),
                reach: names(&it.reach),
                rate: it.rate.map(u32::from),
            })
            .collect(),
        blocked: blocked.iter().map(Grantee::to_string).collect(),
    })
}

/// Add to what a user or a group may reach
#[utoipa::path(post, path = "/grants", request_body = Grant, responses((status = OK, body = Done)))]
pub(crate) async fn grant(app: App, Body(grant): Body<Grant>) -> Reply<Done> {
    app.parts.grants.grant(&grant.who.parse()?, &reach(grant.reach)?, rate(grant.rate)?).await?;
    done()
}

/// Revoke all that a user or a group is granted
#[utoipa::path(delete, path = "/grants/{who}", responses((status = OK, body = Done)))]
pub(crate) async fn revoke_grant(app: App, Name(who): Name) -> Reply<Done> {
    app.parts.grants.revoke(&who.parse()?, None).await?;
    done()
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Block {
    /// `user:SUBJECT`.
    who: String,
}

/// Refuse a user at once, whatever they are granted
#[utoipa::path(post, path = "/blocks", request_body = Block, responses((status = OK, body = Done)))]
pub(crate) async fn block(app: App, Body(block): Body<Block>) -> Reply<Done> {
    app.parts.grants.block(&block.who.parse()?).await?;
    done()
}

/// End a user's block
#[utoipa::path(delete, path = "/blocks/{who}", responses((status = OK, body = Done)))]
pub(crate) async fn unblock(app: App, Name(who): Name) -> Reply<Done> {
    app.parts.grants.unblock(&who.parse()?).await?;
    done()
}
