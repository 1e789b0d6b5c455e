//! A provider puts a question to the client whose call it is serving.

use std::sync::Arc;

use async_trait::async_trait;
use mcpweave_fixture::{Client, Era};
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Json, Object, Provider, Question, Request,
};
use mcpweave_transport::{FrontOptions, HttpFront};
use tokio::sync::watch;

/// Returns the client's answer as its result's `structuredContent`.
struct Curious;

#[async_trait]
impl Provider for Curious {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        watch::Sender::default().subscribe()
    }

    async fn request(&self, _: Request, context: &CallContext) -> Result<Object, CallError> {
        let question = Object::new().with("message", Json::string("Which colour?"));
        let answer = context.ask(Question::new("colour", "elicitation/create", question)).await?;
        Ok(Object::new().with("structuredContent", Json::from(&answer)))
    }
}

async fn serve() -> String {
    let front = HttpFront::bind("0", FrontOptions::default()).await.unwrap();
    let url = format!("http://{}/mcp", front.address());
    tokio::spawn(front.serve(Arc::new(Curious), std::future::pending()));
    url
}

#[tokio::test]
async fn the_answer_reaches_the_provider() {
    let client = Client::http_without_handshake(&serve().await, Era::Legacy);
    let client = client.handshake(r#"{"elicitation":{}}"#).await;
    let call = client.start_call("any", "{}", None).await;

    let question = client.wait_notification("elicitation/create").await;
    assert_eq!(question.string("/params/message").unwrap(), "Which colour?");
    let id = question.id().unwrap();
    client
        .send_raw(&format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"action":"decline"}}}}"#))
        .await;

    let reply = client.reply(&call).await;
    assert_eq!(reply.at("/result/structuredContent"), Some(r#"{"action":"decline"}"#));
}

#[tokio::test]
async fn a_client_that_did_not_offer_to_answer_is_not_asked() {
    let client = Client::http(&serve().await, Era::Legacy).await;
    let reply = client.call("any", "{}").await;
    assert!(reply.is_tool_error());
    assert_eq!(reply.text(), "the caller cannot answer `elicitation/create`");
}
