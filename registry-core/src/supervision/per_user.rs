//! Services at which each caller signs in as themselves.
//!
//! Such a caller has a connection of their own. If the server shows its tools only to someone who
//! has signed in, the service takes its list from those connections.

use std::{collections::HashSet, sync::Arc, time::Duration};

use serde_json::json;
use tokio::time::timeout;

use super::{Service, attempt::Attempt, driver::Driver};
use crate::{
    CallContext, CallError, Caller, Catalog, Definition, Denial, Identity, Json, ListKind,
    LoginLink, LoginState, Method, Notice, Object, Question, VIEW_SCHEME, config::Entry,
};

/// The one tool that is listed until someone has signed in, so that there is a first call to make.
const SIGN_IN_TOOL: &str = "sign_in";
const SIGN_IN_DESCRIPTION: &str =
    "Signs the user in to this service. Its other tools are listed after that.";
/// How long the supervisor and the route tables may take to pass on a user's list.
const PUBLISHING_WAIT: Duration = Duration::from_secs(1);
const CACHE_POLL_INTERVAL: Duration = Duration::from_secs(1);

impl Service {
    /// Returns the identity whose login the call has to use, or `None` for the service's own login.
    pub(super) fn login_user<'c>(
        &self,
        caller: &'c Caller,
    ) -> Result<Option<&'c Identity>, CallError> {
        if !caller.is_remote || !self.setting(Entry::is_per_user) {
            return Ok(None);
        }
        caller.identity.as_deref().map(Some).ok_or_else(|| {
            self.needs_login("it cannot tell who you are; connect with a token of your own, from `mcpweave token create`")
        })
    }

    pub(super) async fn entry_for(&self, user: &Identity) -> Result<Entry, CallError> {
        let entry = self
            .running_entry()
            .ok_or_else(|| CallError::Unavailable("it is not running".into()))?;
        let resolved = Attempt::resolve(self, &entry).await;
        let mut entry = resolved.map_err(|problem| CallError::Unavailable(problem.to_string()))?;
        entry.sign_in_as(user.as_login_user());
        Ok(entry)
    }

    pub(super) async fn login_state(&self, entry: &Entry) -> Result<LoginState, CallError> {
        let logins = self
            .host
            .user_logins
            .as_ref()
            .ok_or_else(|| self.needs_login("this program cannot do that"))?;
        logins.state(&self.id, entry).await.map_err(CallError::Unavailable)
    }

    async fn login_link(&self, entry: &Entry, caller: &Caller) -> Result<LoginLink, CallError> {
        let logins = self
            .host
            .user_logins
            .as_ref()
            .ok_or_else(|| self.needs_login("this program cannot do that"))?;
        logins.link(&self.id, entry, caller).await.map_err(|reason| self.needs_login(&reason))
    }

    /// Returns once the caller has signed in. If their client cannot send them there, the error has the link.
    pub(super) async fn sign_in(
        &self,
        entry: &Entry,
        context: &CallContext,
    ) -> Result<(), CallError> {
        let LoginLink { url, outcome } = self.login_link(entry, context.caller()).await?;
        if !context.caller().can_elicit(true) {
            return Err(self.sign_in_at(&url));
        }
        let (id, _paused) =
            (format!("sign-in-{:016x}", fastrand::u64(..)), context.wait_for_person());
        let message = format!("Sign in to {}, so that your calls run as you.", self.id);
        let params = json!({"mode": "url", "url": url, "message": message, "elicitationId": id});
        let signing_in = async {
            let question = Question::new("sign-in", "elicitation/create", params.try_into().ok()?);
            let answer = context.ask(question).await.ok()?;
            (answer.get_str("action")? == "accept" && outcome.await).then_some(())
        };
        let has_signed_in = tokio::select! {
        outcome = timeout(self.host.limits.approval_wait, signing_in) => outcome == Ok(Some(())),
        () = context.caller_left() => false,
        };
        if !has_signed_in {
            return Err(self.sign_in_at(&url));
        }
        context.notify(Notice::Elicited(Object::new().with("elicitationId", Json::string(&id))));
        Ok(())
    }

    /// Gives the caller a link with `failure`, if that is because of their login.
    pub(super) async fn with_login_advice(
        &self,
        user: &Identity,
        failure: Result<Object, CallError>,
        caller: &Caller,
    ) -> Result<Object, CallError> {
        let Ok(entry) = self.entry_for(user).await else { return failure };
        let state = self.login_state(&entry).await.unwrap_or(LoginState::Good);
        let reason = match (&failure, state) {
            (_, LoginState::Good) | (Ok(_), LoginState::Insufficient) => return failure,
            (Ok(_), LoginState::Missing) => "your login has ended".to_owned(),
            (Err(error), _) => error.to_string(),
        };
        let Ok(link) = self.login_link(&entry, caller).await else { return failure };
        Err(CallError::Unavailable(format!(
            "{reason}; sign in again at {} and then call again",
            link.url
        )))
    }

    fn sign_in_at(&self, url: &str) -> CallError {
        self.needs_login(&format!(
            "open {url} in your browser, and then call again. The link works only for you"
        ))
    }

    fn needs_login(&self, advice: &str) -> CallError {
        CallError::denied(
            Denial::NeedsLogin,
            format!(
                "{} needs you to sign in as yourself, so the call did not run: {advice}",
                self.id
            ),
        )
    }

    pub(super) fn is_sign_in_tool(&self, tool: &str) -> bool {
        tool == SIGN_IN_TOOL && self.current_catalog().awaits_sign_in
    }

    pub(super) async fn call_sign_in_tool(
        &self,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        self.list_as_user(context).await?;
        Ok(Object::text_result(
            &format!("You are signed in to {}, and its tools are listed now.", self.id),
            false,
        ))
    }

    /// Connects as the caller, and waits until the service lists what that connection does.
    pub(super) async fn list_as_user(&self, context: &CallContext) -> Result<(), CallError> {
        let mut catalog = crate::Provider::catalog(self);
        let _connection = self.wait_for_connection(Method::Subscribe, context, None).await?;
        let _ = timeout(PUBLISHING_WAIT, catalog.wait_for(|it| !it.awaits_sign_in)).await;
        Ok(())
    }

    /// Adds what a user's connection lists. Users may be shown different tools, and all are kept.
    pub(super) fn note_user_catalog(&self, listed: &Catalog) {
        self.user_catalog.send_if_modified(|known| {
            let mut merged = listed.clone();
            remove_personal_parts(&mut merged);
            known.iter().for_each(|known| add_missing(&mut merged, known));
            let is_new = known.as_deref() != Some(&merged);
            *known = Some(Arc::new(merged));
            is_new
        });
    }
}

/// Removes all but the tools and their views, since the rest often belongs to whoever was signed in.
pub(super) fn remove_personal_parts(catalog: &mut Catalog) {
    catalog.instructions = None;
    catalog.list_mut(ListKind::Resources).retain(|it| it.key().starts_with(VIEW_SCHEME));
    catalog.list_mut(ListKind::ResourceTemplates).retain(|it| it.key().starts_with(VIEW_SCHEME));
    catalog.list_mut(ListKind::Prompts).clear();
}

/// Adds the definitions of `other` whose names `catalog` lacks.
pub(super) fn add_missing(catalog: &mut Catalog, other: &Catalog) {
    for &kind in ListKind::ALL {
        let list = catalog.list_mut(kind);
        let keys: HashSet<_> = list.iter().map(|it| it.key().to_owned()).collect();
        list.extend(other.list(kind).iter().filter(|it| !keys.contains(it.key())).cloned());
    }
}

fn sign_in_catalog() -> Catalog {
    let tool = json!({
        "name": SIGN_IN_TOOL,
        "description": SIGN_IN_DESCRIPTION,
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": true},
    });
    let mut catalog = Catalog::default();
    catalog
        .list_mut(ListKind::Tools)
        .extend(tool.try_into().ok().and_then(|it| Definition::new(ListKind::Tools, it)));
    catalog.awaits_sign_in = true;
    catalog
}

/// Resolves once another gateway has cached the list of a user who has signed in there.
async fn listed_elsewhere(attempt: &Attempt<'_>) -> Catalog {
    loop {
        tokio::time::sleep(CACHE_POLL_INTERVAL).await;
        if let Some(catalog) = attempt.last_catalog().await {
            return catalog;
        }
    }
}

impl Driver<'_> {
    /// Serves what the users' connections list, until the service has a login of its own.
    pub(super) async fn list_through_users(&mut self, attempt: &Attempt<'_>) {
        let service = self.service;
        let Some(connector) = service.host.connector(attempt.entry.endpoint.kind()) else { return };
        let (mut own_login, mut listed) =
            (connector.next_login(), service.user_catalog.subscribe());
        self.listed = Some(Arc::new(attempt.last_catalog().await.unwrap_or_else(sign_in_catalog)));
        (self.lists_through_users, self.awaited, self.failure) = (true, None, None);
        loop {
            let catalog = listed.borrow_and_update().clone();
            if let Some(catalog) = catalog {
                let text = serde_json::to_string(&*catalog).unwrap_or_default();
                service.host.recorder.memo(attempt.fingerprint(), text);
                self.listed = Some(catalog);
            }
            self.screen();
            self.publish();
            let awaits_list = self.catalog.awaits_sign_in;
            let has_own_login = async {
                tokio::select! {
                    () = &mut own_login => true,
                    _ = listed.changed() => false,
                    catalog = listed_elsewhere(attempt), if awaits_list => {
                        service.note_user_catalog(&catalog);
                        false
                    }
                }
            };
            if self.screening_until(has_own_login).await {
                self.lists_through_users = false;
                return;
            }
        }
    }
}
