"""Parcel tracking: a tool finds the scans, and the agent says what they mean.

Set LLM_BASE_URL, LLM_API_KEY and LLM_MODEL, then: python examples/courier.py SF1001
"""

import asyncio
import sys
from typing import Literal

from pydantic import BaseModel, Field

from chatloom import BaseAgentGroup, FrameworkError, ToolDef, agent_def

# Sample data, in place of a carrier's API.
SCANS = {
    "SF1001": [
        {"time": "2027-01-02 09:10", "place": "Shenzhen", "event": "Collected"},
        {"time": "2027-01-03 14:32", "place": "Beijing", "event": "Signed for at the front desk"},
    ],
    "SF1002": [{"time": "2027-01-03 18:05", "place": "Wuhan", "event": "Left the hub"}],
}


class TraceIn(BaseModel):
    waybill_no: str = Field(min_length=1)


class TraceOut(BaseModel):
    status: Literal["in_transit", "delivered", "problem", "unknown"]
    signed: bool
    summary: str = Field(description="One sentence for the customer.")
    error_message: str | None = Field(default=None, description="Why the status is unknown.")


def lookup(waybill_no: str) -> dict[str, object]:
    """A parcel's scans, oldest first."""
    scans = SCANS.get(waybill_no.strip().upper())
    return {"scans": scans} if scans else {"error": "No parcel has this waybill number."}


class CourierAgents(BaseAgentGroup):
    @agent_def(ttl=86400)
    async def trace(self, payload: TraceIn, tools: list[ToolDef] | None = None) -> TraceOut:
        """You track parcels. Look the waybill up, and report only what its scans show.
        If the lookup finds nothing, the status is unknown: say why in error_message."""
        raise NotImplementedError


async def main(waybill_no: str) -> None:
    try:
        result = await CourierAgents().trace({"waybill_no": waybill_no}, [lookup])
    except FrameworkError as error:
        sys.exit(error.message)
    print(result.model_dump_json(indent=2))


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:]) or "SF1001"))
