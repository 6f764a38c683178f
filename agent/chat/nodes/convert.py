"""Shape the reply with the templates. Without them it passes through."""

from datetime import datetime

from ...model.exchange import JsonObject
from ...tools.toolbox import arguments_of
from ..bot import Bot
from ..run import RunContext
from ..state import ChatState


async def convert(state: ChatState, bot: Bot) -> ChatState:
    converter = bot.converter(state)
    if converter is None:
        return {}
    run = state["run"]
    recent = [{"role": m["role"], "content": m["content"]} for m in run.context.messages[:-1]]
    variables = {
        "question": state["validated_prompt"],
        "reply": run.steps[-1]["content"],
        "time": f"{datetime.now(bot.zone):%Y-%m-%d %H:%M:%S}",
        "history": steps_by_name(run),
        "background": {"summary": run.context.summary, "messages": recent},
        "ids": {
            "user_id": state.get("user_id"),
            "conversation_id": state.get("conversation_id"),
            "run_id": run.run_id,
            "room_id": run.room_id,
        },
    }
    text, data = converter.render_text(variables), converter.render_data(variables)
    source = "".join(filter(None, bot.templates(state)))
    run.quotes_context = "background" in source or ("history" in source and bool(run.tool_uses))
    return {"text": text, "data": data}


def steps_by_name(run: RunContext) -> dict[str, JsonObject]:
    steps: dict[str, JsonObject] = {}

    def add(name: str, **data: object) -> None:
        unique, count = name, 1
        while unique in steps:
            unique = f"{name}_{(count := count + 1)}"
        steps[unique] = data

    for use in run.tool_uses:
        call, outcome = use.call["function"], use.outcome
        arguments = arguments_of(call)
        add(call["name"], arguments=arguments, content=outcome.content, is_error=outcome.is_error)
    add("generate", content=run.steps[-1]["content"])
    return steps
