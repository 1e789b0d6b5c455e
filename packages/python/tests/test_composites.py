import pytest
from conftest import value

import mcpweave

WORKFLOW = """
name: twice
params: {amount: 1}
steps:
  - {id: first, server: counter, tool: add, args: {amount: $params.amount}}
  - {id: agree, type: checkpoint}
  - {id: second, server: counter, tool: add, args: {amount: $params.amount}}
outputs: {count: $steps.second.result.result}
"""


def test_a_composite_serves_only_what_it_selects(counter):
    composites = counter.composites()
    composites.create({"name": "desk", "upstreams": [{"key": "c", "service": "counter"}]})

    composites.add_tool("desk", "c", "add", alias="increase")

    assert [tool["name"] for tool in composites.list_tools("desk")] == ["increase"]
    assert value(composites.call_tool("desk", "increase", {"amount": 3})) == 3
    with pytest.raises(mcpweave.NotFoundError):
        composites.call_tool("desk", "c_processes")
    with pytest.raises(mcpweave.ConflictError, match="composite desk"):
        counter.for_store().delete_service("counter")
    assert composites.delete("desk")
    assert composites.list() == []


def test_a_workflow_pauses_and_resumes_once(counter):
    workflows = counter.workflows()
    assert workflows.register(WORKFLOW)["version"] == 1

    run = workflows.run("twice", {"amount": 4})

    assert [it["run_id"] for it in workflows.runs(paused=True)] == [run["run_id"]]
    assert workflows.resume(run["run_id"])["outputs"] == {"count": 8}
    with pytest.raises(mcpweave.ConflictError, match="not paused"):
        workflows.resume(run["run_id"])
