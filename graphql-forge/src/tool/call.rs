//! Runs one call of a tool: its request and, with `paginate`, the requests for later pages.

use std::borrow::Cow;

use mcpweave_registry_core::{CallContext, Object};
use reqwest::header::HeaderMap;

use super::Tool;
use crate::{
    api::{Api, Effect, Reply},
    reply::{MAX_INLINE_BYTES, Next, Outcome, PageCollector, Paging, Presentation},
};

pub(crate) struct Call<'a> {
    pub(crate) tool: &'a Tool,
    pub(crate) presentation: Cow<'a, Presentation>,
    pub(crate) api: &'a Api,
    pub(crate) context: &'a CallContext,
    pub(crate) forwarded: HeaderMap,
}

impl Call<'_> {
    pub(crate) async fn run(&self, variables: Object) -> Outcome {
        let outcome = match &self.tool.paging {
            Some(paging) => Box::pin(self.all_pages(paging, variables)).await,
            None => self.once(&variables).await,
        };
        outcome.unwrap_or_else(|early| early)
    }

    async fn once(&self, variables: &Object) -> Result<Outcome, Outcome> {
        let reply = self.send(variables).await?;
        self.presenting(reply.body.len(), move |presentation| {
            let envelope = presentation.open(&reply, false)?;
            Ok(presentation.present(envelope, Some(reply.body)))
        })
        .await
    }

    /// Runs `work` on a reply of `bytes` bytes, on a blocking thread if it could delay other calls.
    async fn presenting<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce(&Presentation) -> Result<T, Outcome> + Send + 'static,
    ) -> Result<T, Outcome> {
        if bytes <= MAX_INLINE_BYTES {
            return work(&self.presentation);
        }
        let presentation = Presentation::clone(&self.presentation);
        let outcome = tokio::task::spawn_blocking(move || work(&presentation)).await;
        outcome.map_err(|error| Outcome::failure(format!("the reply was lost: {error}")))?
    }

    async fn all_pages(&self, paging: &Paging, mut variables: Object) -> Result<Outcome, Outcome> {
        let page = async |variables: &Object| {
            let reply = self.send(variables).await?;
            self.presenting(reply.body.len(), move |presentation| presentation.open(&reply, true))
                .await
        };
        let start = variables.get(&paging.cursor_variable);
        let mut collector = PageCollector::new(paging, self.api.access.max_reply_bytes, start);
        let first = page(&variables).await?;
        let (mut next, mut failed) = (collector.add(&first.members), false);
        while let Next::Page(cursor) = next {
            self.context.progress(Object::new().with("progress", collector.pages().into()));
            variables.set(&paging.cursor_variable, cursor);
            next = match page(&variables).await {
                Ok(envelope) => collector.add(&envelope.members),
                Err(failure) => {
                    failed = true;
                    Next::Stop(format!(
                        "{}\n{}",
                        collector.stopped("the next one failed"),
                        failure.text
                    ))
                }
            };
        }
        let note = if let Next::Stop(note) = next { Some(note) } else { None };
        let whole = collector.joined().map_or(first, Into::into);
        self.presenting(whole.members.text_len(), move |presentation| {
            Ok(Outcome { note, failed, ..presentation.present(whole, None) })
        })
        .await
    }

    async fn send(&self, variables: &Object) -> Result<Reply, Outcome> {
        let query = self.tool.query.text();
        let mut body = String::with_capacity(query.len() + variables.text_len() + 32);
        body.extend([r#"{"query":"#, query, r#","variables":"#]);
        variables.write_to(&mut body);
        body.push('}');
        let sent = self.api.send(body.into(), self.tool.effect, Some(&self.forwarded)).await;
        if sent.as_ref().is_err_and(|error| !error.may_have_arrived()) {
            self.context.note_not_sent();
        }
        sent.map_err(|error| match self.tool.effect == Effect::Writes && error.may_have_arrived() {
            true => Outcome::failure(format!("{error}; the mutation may have had its effect")),
            false => Outcome::failure(error.to_string()),
        })
    }
}
