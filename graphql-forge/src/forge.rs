//! Serves a folder's tools as a provider, and reloads them when the folder changes.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use mcpweave_forge_common::{add_note, arguments_of, forwarded};
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Json, Method, Object, Provider, Request, ServiceLog,
    config::closest,
};
use serde_json::json;
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    ForgeError, ForgeOptions,
    explore::Step,
    folder::Folder,
    reload::Reloader,
    reply::Outcome,
    served::Served,
    tool::{Call, Tool},
};

const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

/// The tools of one folder, reloaded whenever it is edited.
pub struct Forge {
    pub(crate) served: Arc<Served>,
    options: ForgeOptions,
    calls: Semaphore,
    reload_task: AbortOnDropHandle<()>,
}

impl Forge {
    /// Loads `folder`. A broken tool file is left out, with a warning to `tracing`.
    pub async fn open(folder: impl AsRef<Path>, options: ForgeOptions) -> Result<Self, ForgeError> {
        Self::open_with_log(folder.as_ref(), options, ServiceLog::new("forge")).await
    }

    pub(crate) async fn open_with_log(
        folder: &Path,
        options: ForgeOptions,
        log: ServiceLog,
    ) -> Result<Self, ForgeError> {
        let mut reloader = Reloader::new(folder.to_owned(), options.clone(), log);
        let served = Arc::new(Served::new(reloader.load(None).await?));
        let reload_task = AbortOnDropHandle::new(tokio::spawn(reloader.follow(served.clone())));
        let calls = Semaphore::new(options.max_calls.min(Semaphore::MAX_PERMITS));
        Ok(Self { served, options, calls, reload_task })
    }

    pub(crate) fn stop_reloading(&self) {
        self.reload_task.abort();
    }

    async fn run(
        &self,
        folder: &Folder,
        tool: &Tool,
        variables: Object,
        request: &Request,
        context: &CallContext,
    ) -> Outcome {
        let forwarded = forwarded(context.caller().forwarded(&self.options.forward_headers));
        let presentation = tool.presentation(request.wants_data);
        Call { tool, presentation, api: &folder.api, context, forwarded }.run(variables).await
    }

    async fn call(
        &self,
        folder: &Arc<Folder>,
        request: &Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let outcome = match folder.tools.get(&request.target) {
            Some(tool) => {
                match arguments_of(request).and_then(|given| tool.inputs.variables(&given)) {
                    Ok(variables) => self.run(folder, tool, variables, request, context).await,
                    Err(problems) => Outcome::failure(problems),
                }
            }
            None if folder.exploring_tools().any(|name| name == request.target) => {
                Box::pin(self.explore(folder, request, context))
                    .await
                    .unwrap_or_else(Outcome::failure)
            }
            None => {
                let meant = closest(&request.target, folder.tools.keys().map(String::as_str));
                let hint = meant.map(|it| format!("did you mean `{it}`?"));
                return Err(CallError::not_found(request, hint));
            }
        };
        let result = Object::text_result(&outcome.text, outcome.failed);
        Ok(outcome.note.iter().fold(result, |result, note| add_note(result, note, true)))
    }

    async fn explore(
        &self,
        folder: &Arc<Folder>,
        request: &Request,
        context: &CallContext,
    ) -> Result<Outcome, String> {
        let (shared, name, arguments) =
            (folder.clone(), request.target.clone(), arguments_of(request)?);
        let step = tokio::task::spawn_blocking(move || {
            shared.explorer.as_ref().ok_or("`explore` is off")?.call(
                &name,
                &arguments,
                &shared.settings,
            )
        });
        Ok(match step.await.map_err(|error| error.to_string())?? {
            Step::Answer(text) => Outcome { failed: false, ..Outcome::failure(text) },
            Step::Send(tool, variables) => {
                self.run(folder, &tool, variables, request, context).await
            }
        })
    }

    async fn read(
        &self,
        folder: &Folder,
        request: &Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let uri = &request.target;
        let matching = folder.tools.values().filter_map(|tool| {
            let template = tool.resource.as_ref()?;
            Some((template.literal_bytes(), tool, template.read(uri)?))
        });
        let (_, tool, values) = matching
            .max_by_key(|(fit, ..)| *fit)
            .filter(|(_, tool, _)| !request.forbidden_tools.contains(&tool.name))
            .ok_or_else(|| CallError::not_found(request, None))?;
        let arguments = values.iter().fold(Object::new(), |arguments, (name, given)| {
            arguments.with(name, tool.inputs.argument_from_uri(name, given))
        });
        let variables =
            tool.inputs.variables(&arguments).map_err(|it| rpc_error(INVALID_PARAMS, &it))?;
        let outcome = self.run(folder, tool, variables, request, context).await;
        if outcome.failed {
            return Err(rpc_error(INTERNAL_ERROR, outcome.note.as_ref().unwrap_or(&outcome.text)));
        }
        let content =
            |media: &str, text: &str| json!({"uri": uri, "mimeType": media, "text": text});
        let media = if outcome.is_toon { "text/toon" } else { "application/json" };
        let note = outcome.note.map(|note| content("text/plain", &note));
        let contents = [content(media, &outcome.text)].into_iter().chain(note);
        Ok(Object::new().with("contents", contents.map(Json::from).collect()))
    }
}

fn rpc_error(code: i32, message: &str) -> CallError {
    CallError::Refused(
        Object::new().with("code", json!(code).into()).with("message", Json::string(message)),
    )
}

#[async_trait]
impl Provider for Forge {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.served.catalog.subscribe()
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        let busy = |_| CallError::busy("the forge", self.options.max_calls, "calls in flight");
        let _permit = self.calls.try_acquire().map_err(busy)?;
        let folder = self.served.folder.load_full();
        let work = async {
            match request.method {
                Method::CallTool => self.call(&folder, &request, context).await,
                Method::ReadResource => Box::pin(self.read(&folder, &request, context)).await,
                _ => Err(CallError::unsupported(&request)),
            }
        };
        // Every wait in `work` already has the folder's timeout, whose error is more specific.
        context.bound(Duration::MAX, work).await
    }
}
