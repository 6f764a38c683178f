"""What a tool's signature shows to the model, and what it hides."""

from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Annotated

import pytest

from chatloom import ToolContext
from chatloom.agent.tools.function import function_tool
from chatloom.agent.tools.tool import InvalidArgumentsError

if TYPE_CHECKING:
    from decimal import Decimal

MEI = ToolContext(user_id="mei")


class Decorator:
    def __init__(self, function):
        update_wrapper(self, function)

    def __call__(self, **arguments):
        return self.__wrapped__(**arguments)


def optional(count: int, who: Annotated[ToolContext | None, "Who asks"] = None):
    return count, who.user_id


@Decorator
def decorated(count: int, who: "ToolContext"):
    return count, who.user_id


def priced(count: "int", who: ToolContext, price: "Decimal") -> "tuple[Decimal, str]":
    return count * price, who.user_id


class Counter:
    def __call__(self, count: int, who: "ToolContext"):
        return count, who.user_id


@pytest.mark.parametrize("function", [optional, decorated, partial(priced, price=1), Counter()])
async def test_arguments_are_checked_and_the_model_cannot_say_who_asks(function):
    tool = function_tool(function, "count")
    assert list(tool.parameters["properties"]) == ["count"]
    assert await tool.call('{"count": 2}', MEI) == (2, "mei")
    for arguments in ('{"count": "many"}', '{"count": 2, "who": {"user_id": "bob"}}'):
        with pytest.raises(InvalidArgumentsError):
            await tool.call(arguments, MEI)


def lines():
    yield "one"


async def pieces():
    yield "one"


@pytest.mark.parametrize("function", [lines, pieces])
def test_a_generator_is_refused_by_name(function):
    with pytest.raises(ValueError, match=f"{function.__name__}: it must return"):
        function_tool(function)
