"""Runs the checks over one connection: `python main.py JOB`, where JOB is JSON.

Prints a JSON object that has, for each check, its traceback or null.
"""

import asyncio
import json
import sys
import traceback
from pathlib import Path

from mcp import Client, StdioServerParameters
from pydantic import BaseModel, Field

from answers import fill_form, sample
from checks import CHECKS, Check, Scene

DEADLINE_SECONDS = 60


class Job(BaseModel):
    era: str
    endpoint: StdioServerParameters | str
    folder: Path
    expected_tools: list[str] = Field(alias="expectedTools")


async def failure_of(check: Check, scene: Scene) -> str | None:
    try:
        await check(scene)
    except Exception:
        return traceback.format_exc()
    return None


async def run(job: Job) -> dict[str, str | None]:
    async with Client(
        job.endpoint,
        # Not pinned: a client that is free to fall back must still end up in the modern era.
        mode="legacy" if job.era == "2025-11-25" else "auto",
        elicitation_callback=fill_form,
        sampling_callback=sample,
        read_timeout_seconds=DEADLINE_SECONDS,
    ) as client:
        assert client.protocol_version == job.era, client.protocol_version
        scene = Scene(client, job.folder, job.expected_tools)
        return {
            check.__name__.replace("_", " "): await failure_of(check, scene) for check in CHECKS
        }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(run(Job.model_validate_json(sys.argv[1])))))
