"""Plain messages as LangChain's, and back, for callbacks and for other chat models."""

from collections.abc import Sequence
from typing import Any, cast

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_openai_messages,
)
from langchain_core.messages.tool import default_tool_parser

from ..exchange import JsonObject, ModelReply, WireMessage, WireToolCall
from ..reply.tool_calls import is_json_object


def to_langchain(message: WireMessage) -> BaseMessage:
    content: Any = message["content"]
    match message["role"]:
        case "system":
            return SystemMessage(content)
        case "user":
            return HumanMessage(content)
        case "tool":
            return ToolMessage(content, tool_call_id=message.get("tool_call_id", ""))
    reasoning = message.get("reasoning_content", "")
    return _ai_message(content or "", reasoning, message.get("tool_calls", []))


def from_langchain(message: BaseMessage) -> WireMessage:
    plain: JsonObject = convert_to_openai_messages([message])[0]
    plain.pop("name", None)
    if isinstance(message, AIMessage):
        extras = message.additional_kwargs
        if reasoning := extras.get("reasoning_content"):
            plain["reasoning_content"] = reasoning
        calls = plain.get("tool_calls", [])
        for broken in message.invalid_tool_calls:
            function = {"name": broken["name"], "arguments": broken["args"] or ""}
            calls.append({"id": broken["id"], "type": "function", "function": function})
        for call in calls:
            if signature := extras.get("extra_content", {}).get(call["id"]):
                call["extra_content"] = signature
        if calls:
            plain["tool_calls"] = calls
    return cast(WireMessage, plain)


def reply_to_langchain(reply: ModelReply, model: str) -> AIMessage:
    message = _ai_message(reply.content, reply.reasoning, reply.tool_calls)
    message.response_metadata = {"model_name": model, "finish_reason": reply.finish_reason}
    if usage := reply.usage:
        message.usage_metadata = {
            "input_tokens": usage["prompt_tokens"],
            "output_tokens": usage["completion_tokens"],
            "total_tokens": usage["total_tokens"],
        }
    return message


def _ai_message(content: Any, reasoning: str, calls: Sequence[WireToolCall]) -> AIMessage:
    extras: JsonObject = {"reasoning_content": reasoning} if reasoning else {}
    if signatures := {c["id"]: c["extra_content"] for c in calls if "extra_content" in c}:
        extras["extra_content"] = signatures
    whole = [dict(call) for call in calls if is_json_object(call["function"]["arguments"])]
    broken = [
        {"id": call["id"], "name": call["function"]["name"], "args": call["function"]["arguments"]}
        for call in calls
        if not is_json_object(call["function"]["arguments"])
    ]
    return AIMessage(
        content,
        additional_kwargs=extras,
        tool_calls=default_tool_parser(whole)[0],
        invalid_tool_calls=broken,
    )
