"""Ending a run whose process has died or stalled."""

from dataclasses import replace

from ...agent.errors import ChatloomError
from ...db import conversations, messages, purges, runs
from ...db.conversations import ConversationRow
from ...db.engine import Connection
from ...db.messages import MessageRow
from .result import Outcome

INTERRUPTED = ChatloomError("interrupted", "The server stopped during this run", retryable=True)


def drop_checkpoint(connection: Connection, conversation: ConversationRow) -> None:
    purges.add(connection, [conversation.thread_id], ())
    thread_id = conversations.new_thread_id()
    conversations.rewrite_context(connection, conversation, thread_id=thread_id)


def interrupted(reply: MessageRow) -> MessageRow:
    outcome: Outcome = {"error": INTERRUPTED.info()}
    return replace(
        reply, status="failed", content="", images=None, process_id=None, outcome=outcome
    )


def interrupt(connection: Connection, run_id: str) -> bool:
    """End a run that no process is working on. False if it has ended by itself."""
    found = messages.get(connection, run_id)
    conversation = conversations.lock(connection, found.conversation_key) if found else None
    reply = messages.get(connection, run_id)
    if not (conversation and reply and runs.finish(connection, interrupted(reply))):
        return False
    if reply.status == "running":
        drop_checkpoint(connection, conversation)  # Its process may only have stalled.
    return True
