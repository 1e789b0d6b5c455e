"""What a store takes from its process: the folder, the environment and other processes' changes."""

import asyncio
import os
import subprocess

import pytest
from conftest import COUNTER, value
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

import mcpweave


def through_the_official_client(scope, tool):
    async def connect():
        parameters = StdioServerParameters(**scope.server_parameters())
        async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
            await session.initialize()
            result = await session.call_tool(tool, {})
            return result.structured_content, await session.list_tools()

    result, listed = asyncio.run(connect())
    return result["result"], {it.name.split("_")[0] for it in listed.tools}


def command(folder, *arguments):
    subprocess.run([mcpweave.binary(), "--db", folder / "tools.db", *arguments], check=True)


def test_a_server_gets_only_the_credentials_that_its_entry_names(tmp_path):
    keys = {"OPENAI_API_KEY": "sk-for-the-model", "COUNTER_TOKEN": "for-the-counter"}
    with mcpweave.open(tmp_path / "tools.db", env=keys) as store:
        scope = store.for_store()
        scope.add_service({"counter": {**COUNTER, "env_vars": ["COUNTER_TOKEN"]}})
        scope.wait_service("counter", timeout=None)

        for seen in (
            value(scope.call_tool("counter_surroundings")),
            through_the_official_client(scope, "counter_surroundings")[0],
            scope.server_parameters()["env"],
        ):
            assert [name for name in keys if name in seen] == ["COUNTER_TOKEN"]


def test_each_request_has_its_own_folder_and_moves_no_server(counter, tmp_path, monkeypatch):
    scope, opened_in = counter.for_store(), os.getcwd()
    entry = {"command": "python", "args": ["./main.py"], "enabled": False}

    async def update(name):
        monkeypatch.chdir(tmp_path / name)
        await scope.update_service_async(name, entry)

    async def update_both():
        await asyncio.gather(update("a"), update("b"))

    for name in "ab":
        (tmp_path / name).mkdir()
        scope.add_service({name: {"command": "python", "enabled": False}})
    asyncio.run(update_both())
    counter.composites().create({"name": "desk", "upstreams": [{"key": "own", **entry}]})
    scope.restart_service("counter")
    scope.wait_service("counter", timeout=60)

    for name in "ab":
        assert scope.get_service(name)["config"]["base_dir"] == str(tmp_path / name)
    assert counter.composites().get("desk")["upstreams"][0]["base_dir"] == str(tmp_path / "b")
    assert value(scope.call_tool("counter_surroundings"))[0] == opened_in


def test_the_global_scope_is_served_without_the_current_project(counter, tmp_path, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    counter.for_project(project).add_service({"own": COUNTER})
    counter.for_project(project).wait_service("own", timeout=60)
    monkeypatch.chdir(project)

    assert through_the_official_client(counter.for_store(), "counter_processes")[1] == {"counter"}
    in_project = through_the_official_client(counter.for_project(project), "own_processes")
    assert in_project[1] == {"counter", "own"}


def test_the_next_call_sees_a_commands_change(counter, tmp_path):
    counter.for_store().call_tool("counter_add", {"amount": 1})

    command(tmp_path, "disable", "counter", "--tool", "add")

    with pytest.raises(mcpweave.NotFoundError):
        counter.for_store().call_tool("counter_add", {"amount": 1})


def test_a_locked_store_withholds_what_the_lock_lacks(counter, tmp_path):
    command(tmp_path, "lock")
    counter.for_store().add_service({"later": COUNTER})
    # A status is that of all gateways, and this one withholds nothing.
    counter.close()

    with mcpweave.open(tmp_path / "tools.db", locked=True) as store:
        scope = store.for_store()
        scope.wait_service("counter", timeout=60)
        scope.wait_service("later", status="warning", timeout=60)

        assert {tool["name"].split("_")[0] for tool in scope.list_tools()} == {"counter"}
        assert "--locked" in scope.server_parameters()["args"]


def test_a_request_that_was_cut_short_costs_no_other(counter):
    counter.for_store().call_tool("counter_add", {"amount": 1})

    counter._owner.gateway._input.write(b'{"id":99,"verb":{"service":{"call_tool":{"tool":"cou')

    assert value(counter.for_store().call_tool("counter_add", {"amount": 1})) == 2
