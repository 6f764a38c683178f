"""One library's typed call with one tool round, many times. Prints its CPU ms a call.

python typed_call.py LIBRARY BASE_URL CASE CALLS AT_ONCE
"""

import asyncio
import sys
import time
import uuid

from pydantic import BaseModel

PROMPT = "You track parcels. Look the waybill up, and report what its scans show."
ANSWER = {"status": "delivered", "signed": True, "summary": "Signed for in Beijing on Sunday."}
WARM_UP = 20
looked_up = []


class TraceIn(BaseModel):
    waybill_no: str
    note: str


class TraceOut(BaseModel):
    status: str
    signed: bool
    summary: str


async def lookup(waybill_no: str) -> dict[str, str]:
    """A parcel's last scan."""
    looked_up.append(waybill_no)
    return {"place": "Beijing", "event": "Signed for"}


def chatloom(base_url):
    from chatloom import BaseAgentGroup, agent_def

    class Courier(BaseAgentGroup):
        async def trace(self, payload: TraceIn, tools=None) -> TraceOut: ...

        trace.__doc__ = PROMPT
        trace = agent_def()(trace)

    group = Courier("scripted", "unused", model_kwargs={"base_url": base_url})
    return lambda payload: group.trace(payload, [lookup])


def pydantic_ai(base_url, native):
    """Not streamed, and with its tool read once: its cheapest way."""
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url, "unused"))
    output = NativeOutput(TraceOut) if native else TraceOut
    agent = Agent(model, output_type=output, instructions=PROMPT, tools=[lookup])

    async def call(payload):
        return (await agent.run(TraceIn.model_validate(payload).model_dump_json())).output

    return call


LIBRARIES = {
    "chatloom": chatloom,
    "pydantic-ai": lambda base_url: pydantic_ai(base_url, native=False),
    "pydantic-ai-native": lambda base_url: pydantic_ai(base_url, native=True),
}


async def measure(call, case, calls, at_once):
    async def work(turns):
        for _ in turns:
            note = f"[[wire={case} id={uuid.uuid4().hex} ]]"
            if (result := await call({"waybill_no": "SF1", "note": note})) != TraceOut(**ANSWER):
                sys.exit(f"wrong result {result!r}")

    for count in (WARM_UP, calls):
        looked_up.clear()
        turns, started = iter(range(count)), time.process_time()
        await asyncio.gather(*(work(turns) for _ in range(at_once)))
        spent = time.process_time() - started
        if looked_up != ["SF1"] * count:
            sys.exit(f"the tool ran {len(looked_up)} times in {count} calls")
    return spent * 1000 / calls


if __name__ == "__main__":
    library, base_url, case, calls, at_once = sys.argv[1:]
    print(asyncio.run(measure(LIBRARIES[library](base_url), case, int(calls), int(at_once))))
