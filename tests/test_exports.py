import ast
from pathlib import Path

import pytest

import chatloom

PUBLIC = """
    AgentNotRegisteredError AgentSpec BaseAgentGroup CallError Caller ChatAgent ChatConfig ChatEvent
    ChatGraphBuilder ChatResult ChatState Chatloom ChatloomError Convert ConvertInput ConvertOutput
    Envelope FrameworkError Image InputSchemaError ModelChoice OutputSchemaError PictureReader
    Provider Report SetupError Tool ToolContext ToolDef ToolExecutionError agent_def reply_text
    report_of
"""


def test_the_public_names_are_these_and_each_can_be_imported():
    assert chatloom.__all__ == PUBLIC.split()
    assert [getattr(chatloom, name).__name__ for name in chatloom.__all__] == chatloom.__all__
    with pytest.raises(AttributeError, match="ChatAgnet"):
        chatloom.ChatAgnet  # noqa: B018


def test_a_type_checker_is_shown_the_same_names():
    nodes = ast.walk(ast.parse(Path(chatloom.__file__).read_text("utf-8")))
    assert (
        sorted(n.asname for n in nodes if isinstance(n, ast.alias) and n.asname) == chatloom.__all__
    )
