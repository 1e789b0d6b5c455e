"""The client's answers repeat the questions, so that a result shows that both got through."""

from mcp import types
from mcp.client.session import ClientRequestContext


async def fill_form(
    context: ClientRequestContext, params: types.ElicitRequestParams
) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": f"Ada, asked: {params.message}"})


async def sample(
    context: ClientRequestContext, params: types.CreateMessageRequestParams
) -> types.CreateMessageResult:
    content = types.TextContent(text=f"Sampled from {params.messages}")
    return types.CreateMessageResult(model="parrot", role="assistant", content=content)
