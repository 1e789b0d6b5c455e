import asyncio
import inspect
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import COUNTER, eventually, value
from mcp import ClientSession, StdioServerParameters, stdio_client

import mcpweave

# Nothing listens at port 1.
REMOTE = {"url": "http://127.0.0.1:1/mcp"}
LOCAL = {"command": "python", "args": ["./assistant.py"], "env": {"DEBUG": "true"}}
SHAPES = [
    ({"name": "weather", **REMOTE}, ["weather"]),
    ({"name": "assistant", **LOCAL}, ["assistant"]),
    ({"mcpServers": {"weather": REMOTE, "assistant": LOCAL}}, ["assistant", "weather"]),
    ({"weather": REMOTE, "assistant": LOCAL}, ["assistant", "weather"]),
    ([{"name": "weather", **REMOTE}, {"name": "assistant", **LOCAL}], ["assistant", "weather"]),
]


@pytest.mark.parametrize(("config", "names"), SHAPES)
@pytest.mark.parametrize("form", ["data", "str", "file"])
def test_every_shape_of_config_is_added(store, tmp_path, config, names, form):
    file = tmp_path / "mcp.json"
    file.write_text(json.dumps(config))
    given = {
        "data": {"config": config},
        "str": {"config": str(config)},
        "file": {"json_file": file},
    }

    assert store.for_store().add_service(**given[form]) is True

    assert [service["name"] for service in store.for_store().list_services()] == names


def test_headers_are_stored_and_masked(store):
    scope = store.for_store()
    headers = {"Authorization": "Bearer sk-4f9a1c07be55"}

    scope.add_service(config={"name": "api", "url": "http://127.0.0.1:1/sse"}, headers=headers)

    assert scope.get_service_info("api")["transport"] == "sse"
    assert "sk-4f9a" not in str([scope.show_config(), scope.get_service_info("api")])
    assert scope.show_config_with_secrets()["mcpServers"]["api"]["headers"] == headers


def test_a_relative_path_is_resolved_in_the_current_folder(store, tmp_path, monkeypatch):
    (tmp_path / "later").mkdir()
    (tmp_path / "later" / "mcp.json").write_text(json.dumps({"weather": REMOTE}))
    monkeypatch.chdir(tmp_path / "later")

    assert store.for_store().add_service(json_file="mcp.json")


def test_state_lasts_between_calls_and_is_shared_with_an_agent(counter):
    agent = counter.for_agent("analyst")
    agent.add_service("counter")

    counter.for_store().call_tool("counter_add", {"amount": 2**70})

    assert value(agent.call_tool("counter_add", {"amount": 1})) == 2**70 + 1
    assert counter.agents() == ["analyst"]
    prompt = agent.request("prompts/get", "counter_greeting", {"arguments": {"name": "Oslo"}})
    assert prompt["messages"][0]["content"]["text"] == "Greet Oslo."


def test_a_service_is_changed_switched_and_deleted(store):
    scope = store.for_store()
    scope.add_service({"weather": REMOTE})

    scope.update_service("weather", {**REMOTE, "description": "first"})
    read = scope.get_service("weather")
    scope.patch_service("weather", {"description": None})
    with pytest.raises(mcpweave.ConflictError, match="has been changed since"):
        scope.edit_service("weather", read["version"], read["config"])
    scope.disable_service("weather")

    assert scope.list_statuses()["weather"]["status"] == "disabled"
    assert "description" not in scope.get_service("weather")["config"]
    assert scope.delete_service("weather")
    assert scope.reset_config() == 0


def test_failures_are_typed_and_name_the_cause(store, tmp_path):
    scope = store.for_store()
    scope.add_service({"weather": REMOTE})

    with pytest.raises(mcpweave.ConfigError, match="command"):
        scope.add_service({"mcpServers": {"broken": {"args": []}}})
    with pytest.raises(mcpweave.NotFoundError, match="did you mean `weather`"):
        scope.get_service_status("wether")
    with pytest.raises(mcpweave.ConflictError, match="differs in `url`"):
        scope.add_service({"weather": {"url": "http://127.0.0.1:1/other"}})
    with pytest.raises(mcpweave.WaitTimeoutError, match="weather is"):
        scope.wait_service("weather", timeout=0)
    with pytest.raises(mcpweave.UsageError, match="is not a status"):
        scope.wait_service("weather", status="fine")
    with pytest.raises(mcpweave.UsageError, match="set cannot be sent"):
        scope.call_tool("weather_forecast", {"days": {1}})
    with pytest.raises(mcpweave.UsageError):
        scope.get_service("\ud800")
    with pytest.raises(mcpweave.UsageError, match="must be a dict"):
        scope.call_tool("weather_forecast", '{"days": 1}')
    with pytest.raises(mcpweave.UsageError, match="not None"):
        store.for_agent(None)
    with pytest.raises(mcpweave.StorageError):
        mcpweave.open(tmp_path)
    assert len(scope.list_services()) == 1


def test_a_servers_refusal_keeps_its_code(counter):
    with pytest.raises(mcpweave.CallError) as caught:
        counter.for_store().request("prompts/get", "counter_greeting")

    assert isinstance(caught.value.code, int)


def test_a_long_number_in_a_config_keeps_its_digits(store):
    store.for_store().add_service({"long": {"command": "x", "args": [2**70], "enabled": False}})

    assert store.for_store().get_service("long")["config"]["args"] == [str(2**70)]


def test_threads_and_tasks_each_get_their_own_result(counter):
    scope = counter.for_store()

    async def many():
        calls = (scope.call_tool_async("counter_add", {"amount": 1}) for _ in range(50))
        return await asyncio.gather(*calls)

    with ThreadPoolExecutor(4) as threads:
        blocking = threads.map(lambda _: scope.call_tool("counter_add", {"amount": 1}), range(50))
        results = [*asyncio.run(many()), *blocking]

    assert sorted(map(value, results)) == list(range(1, 101))


def test_cancelling_a_task_cancels_its_call(counter, tmp_path):
    async def cancel():
        call = counter.for_store().call_tool_async("counter_hold", {"folder": tmp_path})
        task = asyncio.create_task(call)
        await asyncio.to_thread(eventually, (tmp_path / "began").exists)
        task.cancel()

    asyncio.run(cancel())

    eventually((tmp_path / "cancelled").exists)


@pytest.mark.parametrize("handle", [mcpweave.Scope, mcpweave.Composites, mcpweave.Workflows])
def test_every_verb_has_an_async_twin(handle):
    names = {name for name in vars(handle) if not name.startswith("_")} - {"server_parameters"}
    verbs = [name for name in names if not name.endswith("_async")]

    assert len(verbs) * 2 == len(names) > 0
    assert all(inspect.iscoroutinefunction(getattr(handle, f"{verb}_async")) for verb in verbs)


def test_the_official_client_connects_to_an_agents_scope(store):
    store.for_store().add_service({"weather": REMOTE})
    agent = store.for_agent("analyst")
    agent.add_service({"own": COUNTER})
    agent.wait_service("own", timeout=60)

    async def connect():
        parameters = StdioServerParameters(**agent.server_parameters())
        async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
            await session.initialize()
            result = await session.call_tool("own_add", {"amount": 7})
            return result, await session.list_tools()

    result, listed = asyncio.run(connect())

    assert result.structured_content == {"result": 7}
    assert [tool.name for tool in listed.tools] == [tool["name"] for tool in agent.list_tools()]
