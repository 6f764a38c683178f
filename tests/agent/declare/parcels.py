"""The group that these tests call."""

from pydantic import BaseModel

from chatloom import BaseAgentGroup, ToolDef, agent_def
from chatloom.agent.testing import ScriptedModel

PARCEL = {"waybill_no": "SF1"}
ANSWER = {"status": "delivered", "signed": True}


class TraceIn(BaseModel):
    waybill_no: str


class TraceOut(BaseModel):
    status: str
    signed: bool


class Courier(BaseAgentGroup):
    @agent_def(ttl=60)
    async def trace(self, payload: TraceIn, tools: list[ToolDef] | None = None) -> TraceOut:
        """You track parcels."""

    @agent_def(compact_config={"max_prompt_tokens": 300})
    async def brief(self, payload: TraceIn, tools: list[ToolDef] | None = None) -> TraceOut:
        """You are brief."""


def lookup(waybill_no: str) -> dict[str, str]:
    """A parcel's last scan."""
    return {waybill_no: "Beijing"}


def scripted(*replies, **options):
    model = ScriptedModel(*replies)
    return Courier(llm=model, **options), model


def text_of(request):
    return "\n".join(message.text for message in request)
