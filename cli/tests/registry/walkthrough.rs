//! What MCPStore's `add_service` page promises, through the async API, the blocking API and the CLI.

use std::time::Duration;

use mcpweave::Status;
use mcpweave_fixture::{DEADLINE, Era, Fixture, Script, Start, Step, binary};
use serde_json::{Value, json};

use super::interfaces::{Add, Interface, Verb, every_door};
use crate::support::Home;

fn reporting() -> Script {
    Script::new().tool("report", [Step::Report])
}

fn add(config: Value) -> Verb<'static> {
    Verb::Add(Add { config, ..Add::default() })
}

fn named(name: &str, fixture: &Fixture) -> Value {
    let mut entry = fixture.entry();
    entry["name"] = json!(name);
    entry
}

/// What the service says of its process and of the call's headers.
fn report(interface: &dyn Interface, service: &str) -> Value {
    interface.store(Verb::Call(&format!("{service}_report")))["structuredContent"].take()
}

#[test]
fn a_single_remote_service() {
    let wiki = Fixture::http(reporting());
    every_door(|interface| {
        interface.store(add(json!({"name": "mcpstore_wiki", "url": wiki.url()})));
        assert_eq!(interface.store(Verb::Wait("mcpstore_wiki")), "healthy");
        assert_eq!(interface.store(Verb::Tools), json!(["mcpstore_wiki_report"]));
    });
}

#[test]
fn a_single_local_service() {
    let assistant = Fixture::stdio(reporting());
    every_door(|interface| {
        let (command, script) = (binary(), assistant.script_path());
        let env = json!({"DEBUG": "true"});
        interface.store(add(
            json!({"name": "assistant", "command": command, "args": [script], "env": env}),
        ));
        assert_eq!(report(interface, "assistant")["env"]["DEBUG"], "true");
    });
}

#[test]
fn each_shape_of_many_as_a_value_as_json_as_python_and_as_a_file() {
    let (weather, assistant) = (Fixture::http(reporting()), Fixture::stdio(reporting()));
    let wide = json!({"weather": weather.entry(), "assistant": assistant.entry()});
    let list = json!([named("weather", &weather), named("assistant", &assistant)]);
    let home = Home::new();
    for config in [json!({"mcpServers": wide}), wide, list] {
        let file = home.write("mcp.json", config.to_string());
        let python = config.to_string().replace('"', "'").replace("':", "': ");
        every_door(|interface| {
            let from_file = Verb::Add(Add { file: Some(&file), ..Add::default() });
            for form in
                [add(config.clone()), add(json!(config.to_string())), add(json!(python)), from_file]
            {
                interface.store(form);
                assert_eq!(interface.store(Verb::List), json!(["assistant", "weather"]));
                assert_eq!(
                    interface.store(Verb::Tools),
                    json!(["assistant_report", "weather_report"])
                );
                interface.store(Verb::Reset);
                assert_eq!(interface.store(Verb::List), json!([]));
            }
        });
    }
}

#[test]
fn the_file_wins_over_the_config_and_still_gets_the_headers() {
    let (filed, given) = (Fixture::http(reporting()), Fixture::http(reporting()));
    let home = Home::new();
    let file = home.write("mcp.json", json!({"mcpServers": {"filed": filed.entry()}}).to_string());
    every_door(|interface| {
        let (config, headers) = (named("given", &given), &[("X-API-Key", "k")]);
        interface.store(Verb::Add(Add { config, file: Some(&file), headers }));
        assert_eq!(interface.store(Verb::List), json!(["filed"]));
        assert_eq!(report(interface, "filed")["headers"]["x-api-key"], "k");
    });
}

#[test]
fn the_transport_is_inferred_from_the_url() {
    let api1 = Fixture::http(reporting());
    let api2 = Fixture::sse(reporting().only(Era::Legacy), "/sse");
    every_door(|interface| {
        for (name, api, transport) in [("api1", &api1, "streamable-http"), ("api2", &api2, "sse")] {
            interface.store(add(named(name, api)));
            assert_eq!(interface.store(Verb::Info(name)), transport);
            assert_eq!(interface.store(Verb::Wait(name)), "healthy");
            assert_eq!(interface.store(Verb::Show)["mcpServers"][name], api.entry());
        }
    });
}

#[test]
fn headers_reach_each_remote_service_and_print_masked() {
    let (http, local) = (Fixture::http(reporting()), Fixture::stdio(reporting()));
    let sse = Fixture::sse(reporting().only(Era::Legacy), "/sse");
    let bearer = ("Authorization", "Bearer <token>");
    let sets: [&[_]; 3] =
        [&[bearer], &[("X-API-Key", "<api_key>")], &[bearer, ("X-Custom-Header", "value")]];
    every_door(|interface| {
        for headers in sets {
            let config = json!([named("http", &http), named("sse", &sse), named("local", &local)]);
            interface.store(Verb::Add(Add { config, file: None, headers }));
            for service in ["http", "sse"] {
                let received = &report(interface, service)["headers"];
                for (name, value) in headers {
                    assert_eq!(received[name.to_lowercase()], *value);
                    let shown = &interface.store(Verb::Show)["mcpServers"][service];
                    assert_eq!(shown["headers"][name], "********");
                }
            }
            interface.store(Verb::Reset);
        }
    });
}

#[test]
fn adding_does_not_wait_and_waiting_takes_statuses_and_a_timeout() {
    every_door(|interface| {
        let home = Home::new();
        let slow = Fixture::http(reporting().start(Start::WaitFor(home.path("go"))));
        interface.store(add(named("weather", &slow)));

        let statuses = [Status::Healthy, Status::Warning];
        let early = interface.try_as(None, Verb::WaitFor("weather", &statuses, Duration::ZERO));
        assert!(early.unwrap_err().contains("after 0"));
        home.write("go", "");
        assert_eq!(interface.store(Verb::WaitFor("weather", &statuses, DEADLINE)), "healthy");
    });
}

#[test]
fn a_service_is_updated_patched_restarted_and_deleted() {
    let (remote, local) = (Fixture::http(reporting()), Fixture::stdio(reporting()));
    every_door(|interface| {
        interface
            .store(add(json!({"name": "s", "url": remote.url(), "headers": {"A": "1", "B": "2"}})));

        interface.store(Verb::Patch("s", json!({"headers": {"B": null, "C": "3"}})));
        let headers = &report(interface, "s")["headers"];
        assert_eq!(json!([headers["a"], headers["b"], headers["c"]]), json!(["1", null, "3"]));

        interface.store(Verb::Update("s", local.entry()));
        assert_eq!(interface.store(Verb::Info("s")), "stdio");
        assert_eq!(interface.store(Verb::Show)["mcpServers"]["s"]["headers"], Value::Null);

        let before = report(interface, "s")["pid"].take();
        interface.store(Verb::Restart("s"));
        assert_ne!(report(interface, "s")["pid"], before);

        interface.store(Verb::Patch("s", json!({"disabled": true})));
        assert_eq!(interface.store(Verb::Status("s")), "disabled");

        interface.store(Verb::Delete("s"));
        assert_eq!(interface.store(Verb::Show), json!({"mcpServers": {}}));
        assert!(interface.try_as(None, Verb::Status("s")).unwrap_err().contains("no service `s`"));
    });
}

#[test]
fn an_agent_adds_a_global_service_by_name_or_one_of_its_own() {
    let (weather, notes) = (Fixture::http(reporting()), Fixture::stdio(reporting()));
    every_door(|interface| {
        interface.store(add(named("weather", &weather)));
        assert_eq!(interface.agent("analyst", Verb::Info("weather")), "streamable-http");
        assert_eq!(interface.agent("analyst", Verb::Tools), json!([]));

        interface.agent("analyst", Verb::Attach("weather"));
        interface.agent("analyst", add(named("notes", &notes)));
        for service in ["weather", "notes"] {
            assert_eq!(interface.agent("analyst", Verb::Wait(service)), "healthy");
        }
        assert_eq!(
            interface.agent("analyst", Verb::Tools),
            json!(["notes_report", "weather_report"])
        );
        assert_eq!(interface.store(Verb::List), json!(["weather"]));
        assert!(interface.try_as(Some("coder"), Verb::Call("notes_report")).is_err());
        assert!(interface.try_as(None, Verb::Delete("weather")).unwrap_err().contains("analyst"));
    });
}
