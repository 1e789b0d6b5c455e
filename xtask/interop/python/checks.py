"""What the Python client must be able to do through the gateway."""

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from mcp import Client, types

DOCUMENT = "demo://resource/static/document/architecture.md"


@dataclass
class Scene:
    client: Client
    folder: Path
    """The folder that the filesystem server may use."""
    expected_tools: list[str]
    """The names that the tools should have, taken from the servers themselves."""

    async def call(self, tool: str, **arguments: object) -> str:
        """The text of a call that has to succeed."""
        return text(await self.client.call_tool(tool, arguments))


Check = Callable[[Scene], Awaitable[None]]
CHECKS: list[Check] = []


def check(function: Check) -> Check:
    CHECKS.append(function)
    return function


def text(result: types.CallToolResult) -> str:
    assert not result.is_error, result
    return "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))


@check
async def lists_the_tools_of_three_servers(scene: Scene) -> None:
    names = sorted(tool.name for tool in (await scene.client.list_tools()).tools)
    assert names == scene.expected_tools, names


@check
async def reads_a_file(scene: Scene) -> None:
    path, content = scene.folder / "note.txt", "first line\nsecond: 天气 🌧\n"
    path.write_bytes(content.encode())
    read = await scene.call("files_read_text_file", path=str(path))
    assert read == content, read


@check
async def finds_what_an_earlier_call_stored(scene: Scene) -> None:
    entity = {"name": "loom", "entityType": "machine", "observations": ["weaves cloth"]}
    await scene.call("memory_create_entities", entities=[entity])
    found = json.loads(await scene.call("memory_search_nodes", query="cloth"))
    assert found["entities"] == [entity], found


@check
async def calls_a_tool(scene: Scene) -> None:
    answer = await scene.call("everything_get-sum", a=19, b=23)
    assert re.search(r"\b42\b", answer), answer


@check
async def keeps_one_upstream_session_between_calls(scene: Scene) -> None:
    for expected in ("Started", "Stopped"):
        answer = await scene.call("everything_toggle-subscriber-updates")
        assert answer.startswith(expected), answer


@check
async def gets_a_prompt(scene: Scene) -> None:
    name = "everything_args-prompt"
    assert name in [prompt.name for prompt in (await scene.client.list_prompts()).prompts]
    prompt = await scene.client.get_prompt(name, {"city": "Oslo"})
    assert "weather in Oslo" in prompt.model_dump_json(), prompt


@check
async def reads_a_resource(scene: Scene) -> None:
    assert DOCUMENT in [listed.uri for listed in (await scene.client.list_resources()).resources]
    resource = await scene.client.read_resource(DOCUMENT)
    assert "Architecture" in resource.model_dump_json(), resource


@check
async def hears_progress(scene: Scene) -> None:
    heard: list[float] = []

    async def hear(progress: float, total: float | None, message: str | None) -> None:
        heard.append(progress)

    result = await scene.client.call_tool(
        "everything_trigger-long-running-operation",
        {"duration": 0.4, "steps": 4},
        progress_callback=hear,
    )
    assert "completed" in text(result), result
    assert heard == [1, 2, 3, 4], heard


@check
async def fills_in_a_form(scene: Scene) -> None:
    answer = await scene.call("everything_trigger-elicitation-request")
    assert "Name: Ada, asked: Please provide inputs" in answer, answer


@check
async def samples_its_model(scene: Scene) -> None:
    answer = await scene.call("everything_trigger-sampling-request", prompt="twill")
    assert re.search("Sampled from .*twill", answer), answer


@check
async def completes_an_argument(scene: Scene) -> None:
    result = await scene.client.complete(
        types.PromptReference(name="everything_completable-prompt"),
        {"name": "name", "value": "E"},
        {"department": "Sales"},
    )
    assert result.completion.values == ["Eve"], result
