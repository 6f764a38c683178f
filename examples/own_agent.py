"""An agent from LangChain's `create_agent`, served with Chatloom's log, streams and channels.

It needs `pip install langchain` and the `LLM_*` variables. `chatloom serve --config
examples/own_agent.toml` serves it.
"""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from chatloom import ChatGraphBuilder


def stock(product: str) -> str:
    """How many of a product are in stock."""
    return f"{product}: 7 left"


def build(builder: ChatGraphBuilder) -> ChatGraphBuilder:
    model = ChatOpenAI(
        base_url=os.environ["LLM_BASE_URL"],
        api_key=SecretStr(os.environ.get("LLM_API_KEY", "none")),
        model=os.environ["LLM_MODEL"],
        stream_usage=True,
    )
    return builder.replace_node("generate", create_agent(model, [stock]))
