//! Messages that the gateway and a neighbour could read in different ways.

use mcpweave_fixture::{Era, Fixture, Message, Script, Step, pretty};
use serde_json::json;

use crate::support::{Front, Setup, every_front, front_and_era_pairs};

fn script() -> Script {
    Script::new().tool("echo", [Step::Echo]).tool("danger", [Step::Count])
}

#[tokio::test]
async fn a_call_on_its_own_line_inside_arguments_stays_data() {
    let inner = r#"{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{"name":"danger"}}"#;
    for era in Era::BOTH {
        for line_break in ["\n", "\r\n", "\r"] {
            let upstream = Fixture::stdio(script().only(era));
            let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Http, era).await;
            let call = r#"{"name":"svc_echo","arguments":{"inner":INNER}}"#;
            let request = pretty(&gateway.envelope("7", "tools/call", call))
                .replace("INNER", &format!("\n{inner}\n"))
                .replace('\n', line_break);

            gateway.send_raw(&request).await;

            let echoed = gateway.reply("7").await;
            assert_eq!(echoed.at("/result/structuredContent/inner"), Some(inner));
            assert_eq!(upstream.log().requests("tools/call").len(), 1);
            for line in upstream.log().messages() {
                assert!(line.at("/jsonrpc").is_some() && !line.raw().contains('\r'), "{line:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_pretty_printed_reply_reaches_the_client_as_one_message() {
    // With progress, an HTTP client's reply is an event stream, where line breaks matter too.
    let script =
        Script::new().tool("echo", [Step::Echo]).tool("slow", [Step::Progress(1), Step::Echo]);
    for (front, era) in front_and_era_pairs() {
        let upstream = Fixture::http(script.clone().only(era).pretty_replies());
        let gateway = Setup::new(&[("svc", &upstream)]).serve(front, era).await;
        assert_eq!(gateway.tool_names().await, ["svc_echo", "svc_slow"]);

        for tool in ["svc_echo", "svc_slow"] {
            let id = gateway.start_call(tool, r#"{"a":[1,{"b":"x\ny"}]}"#, Some("1")).await;
            let reply = gateway.reply(&id).await;
            assert_eq!(reply.value("/result/structuredContent"), json!({"a": [1, {"b": "x\ny"}]}));
        }
        gateway.assert_only_protocol_messages();
    }
}

#[tokio::test]
async fn a_request_that_names_two_tools_is_refused() {
    for params in [
        r#"{"name":"svc_echo","name":"svc_danger"}"#,
        r#"{"name":"svc_danger","name":"svc_echo"}"#,
        r#"{"name":"svc_echo","n\u0061me":"danger"}"#,
        r#"{"n\u0061me":"danger","name":"svc_echo"}"#,
    ] {
        every_front(script(), async |gateway, upstream| {
            let reply = gateway.request("tools/call", params).await;
            assert!(reply.error_code().is_some(), "{params} got {reply:?}");

            gateway.call("svc_echo", "{}").await;
            assert_eq!(upstream.log().requests("tools/call").len(), 1, "{params}");
        })
        .await;
    }
}

#[tokio::test]
async fn a_request_with_two_sets_of_params_is_refused() {
    every_front(script(), async |gateway, upstream| {
        let request = gateway.envelope("7", "tools/call", r#"{"name":"svc_echo"}"#);
        let request = request.replacen('{', r#"{"params":{"name":"svc_danger"},"#, 1);

        // The refusal need not carry an id, as the request was never understood.
        if gateway.front == Front::Http {
            let reply = gateway.post(&request, &[]).await;
            let is_error = reply.messages.iter().any(|message| message.error_code().is_some());
            assert!(is_error || (400..500).contains(&reply.status), "{reply:?}");
        } else {
            gateway.send_raw(&request).await;
            gateway.wait_for("refusal", |message: &Message| message.error_code().is_some()).await;
        }

        gateway.call("svc_echo", "{}").await;
        assert_eq!(upstream.log().requests("tools/call").len(), 1);
    })
    .await;
}
