//! Runs one call of a tool: its request and, with `paginate`, the requests for later pages.

use std::{borrow::Cow, collections::HashSet, sync::Arc};

use mcpweave_forge_common::{MAX_INLINE_BYTES, add_note, stopped_early};
use mcpweave_http_client::Error as HttpError;
use mcpweave_registry_core::{CallContext, Json, Object, OutputFormat};
use reqwest::{Url, header::HeaderMap};

use crate::{
    api::ApiError,
    load::Loaded,
    reply::{Received, joined, next_link},
    request::{Kind, Outgoing, Part},
    tool::Tool,
};

pub(crate) struct Call<'a> {
    pub(crate) tool: &'a Tool,
    pub(crate) loaded: &'a Loaded,
    pub(crate) context: &'a CallContext,
    pub(crate) forwarded: HeaderMap,
    /// Whether the result is for a program, and not for a model.
    pub(crate) wants_data: bool,
}

/// Why a list is incomplete.
struct Stop {
    note: String,
    failed: bool,
}

impl Call<'_> {
    /// Returns the result, or else the text of a failure.
    pub(crate) async fn run(&self, arguments: &Object) -> Result<Object, String> {
        let (tool, compiled) = (self.tool, &self.loaded.compiled);
        let server = tool.server.as_ref().map_err(|reason| format!("this operation {reason}"))?;
        let base = server.as_deref().unwrap_or(&compiled.base);
        let request = tool.template.fill(arguments, base, &tool.placement, &compiled.routes)?;
        let first = self.send(&request, compiled.max_reply_bytes).await;
        let first = first.map_err(|error| self.describe(&error, &request))?;

        let next = next_link(&first.reply.headers, &request.url).filter(|_| first.is_success());
        let (placement, bytes) = (Arc::clone(&tool.placement), first.reply.body.len());
        match next {
            Some(next)
                if tool.max_pages > 0
                    && let Some(page) = json_of(&first) =>
            {
                let (pages, stop) = Box::pin(self.later_pages(request, &first, page, next)).await;
                let bytes = pages.iter().map(|page| page.text().len()).sum();
                self.shaped(bytes, move || {
                    let failed = stop.as_ref().is_some_and(|stop| stop.failed);
                    let result = Object::text_result(joined(&pages).text(), failed);
                    stop.into_iter().fold(result, |result, stop| add_note(result, &stop.note, true))
                })
                .await
            }
            next => {
                // Unless the caller has chosen the page, a workflow must not take it for the whole.
                let is_chosen =
                    |(name, _): (&str, _)| arguments.get(name).is_some_and(|it| !it.is_null());
                let is_cut = next
                    .as_ref()
                    .is_some_and(|it| !self.changes(&first, it).into_iter().any(is_chosen));
                let note = match next {
                    Some(_) if self.wants_data => {
                        is_cut.then(|| "There are more pages, which `paginate` would fetch.".into())
                    }
                    next => next.map(|it| {
                        format!("There are more results.{}", self.how_to_go_on(&first, &it))
                    }),
                };
                let result = move || {
                    note.iter()
                        .fold(first.result(&placement), |it, note| add_note(it, note, is_cut))
                };
                self.shaped(bytes, result).await
            }
        }
    }

    /// Makes a result of about `bytes` and shapes it, on a blocking thread if that could delay calls.
    async fn shaped(
        &self,
        bytes: usize,
        result: impl FnOnce() -> Object + Send + 'static,
    ) -> Result<Object, String> {
        let mut shape = self.tool.shape.clone();
        if self.wants_data && matches!(shape.output, Some(OutputFormat::Toon | OutputFormat::Auto))
        {
            shape.output = Some(OutputFormat::Json);
        }
        let work = move || if shape.is_needed() { shape.apply(result()) } else { result() };
        if bytes <= MAX_INLINE_BYTES {
            return Ok(work());
        }
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|error| format!("the reply was lost: {error}"))
    }

    async fn later_pages(
        &self,
        mut request: Outgoing,
        first: &Received,
        page: Json,
        mut next: Url,
    ) -> (Vec<Json>, Option<Stop>) {
        let (mut pages, mut visited) = (vec![page], HashSet::from([request.url.clone()]));
        let mut bytes_left = self.loaded.compiled.max_reply_bytes - first.reply.body.len();
        let (reason, failure) = loop {
            if next.origin() != request.url.origin() {
                break ("the next page is on another host", None);
            } else if !visited.insert(next.clone()) {
                break ("the API repeated a link", None);
            } else if pages.len() as u64 >= self.tool.max_pages {
                break ("that is this tool's limit", None);
            }
            self.context.progress(Object::new().with("progress", (pages.len() as u64).into()));
            request.url = next.clone();
            let received = match self.send(&request, bytes_left).await {
                Ok(received) if received.is_success() => received,
                Ok(refused) => {
                    break ("the next one failed", Some(refused.failure(&self.tool.placement)));
                }
                Err(ApiError::Http(HttpError::TooLarge(_))) => {
                    break ("more would pass `max_reply_bytes`", None);
                }
                Err(error) => break ("the next one failed", Some(error.to_string())),
            };
            match json_of(&received) {
                Some(page) => pages.push(page),
                None if received.reply.body.is_empty() => return (pages, None),
                None => break ("the next page is not JSON", None),
            }
            bytes_left -= received.reply.body.len();
            match next_link(&received.reply.headers, &request.url) {
                Some(link) => next = link,
                None => return (pages, None),
            }
        };
        let mut note = stopped_early(pages.len() as u64, reason) + &self.how_to_go_on(first, &next);
        note.extend(failure.as_ref().map(|failure| format!("\n{failure}")));
        (pages, Some(Stop { note, failed: failure.is_some() }))
    }

    /// Returns the arguments in which the link to the `next` page differs, with their values there.
    fn changes(&self, first: &Received, next: &Url) -> Vec<(&str, Json)> {
        let parameters = self.tool.template.parameters.iter().filter(|it| it.part == Part::Query);
        let changed =
            next.query_pairs().filter(|pair| !first.url.query_pairs().any(|it| it == *pair));
        let argument = |(name, value): (Cow<'_, str>, Cow<'_, str>)| {
            let parameter = parameters.clone().find(|parameter| parameter.name == name)?;
            let value = first.redactor.text(&value);
            let number = Json::parse(&*value).ok().filter(|_| parameter.kind == Kind::Integer);
            Some((&*parameter.argument, number.unwrap_or_else(|| Json::string(&value))))
        };
        changed.filter_map(argument).collect()
    }

    fn how_to_go_on(&self, first: &Received, next: &Url) -> String {
        let settings =
            self.changes(first, next).into_iter().map(|(name, it)| format!("`{name}` to {it}"));
        let settings = settings.collect::<Vec<_>>().join(" and ");
        if settings.is_empty() { settings } else { format!(" To go on, set {settings}.") }
    }

    async fn send(&self, request: &Outgoing, limit: usize) -> Result<Received, ApiError> {
        let api = &self.loaded.api;
        let reply = api.send(request, &self.tool.placement, &self.forwarded, limit).await?;
        let mut redactor = api.redactor.clone();
        reply.keys.iter().for_each(|key| redactor.add(key.expose()));
        for (name, value) in &self.forwarded {
            redactor.add_variable(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
        Ok(Received { reply, method: request.method.clone(), url: request.url.clone(), redactor })
    }

    fn describe(&self, error: &ApiError, request: &Outgoing) -> String {
        if !error.may_have_arrived() {
            self.context.note_not_sent();
        }
        let text = match error {
            ApiError::Http(HttpError::TooLarge(limit)) => {
                format!(
                    "the API's reply is larger than {limit} bytes, the entry's `max_reply_bytes`; ask for less"
                )
            }
            other => other.to_string(),
        };
        match !request.only_reads() && error.may_have_arrived() {
            true => format!("{text}; the request may have had its effect"),
            false => text,
        }
    }
}

fn json_of(received: &Received) -> Option<Json> {
    Json::parse(received.text()?).ok()
}
