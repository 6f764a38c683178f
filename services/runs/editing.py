"""`replace_message_id`: a message gives way to a new one, with all that came after it."""

from ...agent.errors import ChatloomError
from ...db import messages, tombstones
from ...db.conversations import ConversationRow
from ...db.engine import Connection
from ...db.messages import END_OF_LOG, MessageRow
from ..accounts.access import not_found
from ..conversations import log
from ..requests.chat import ChatRequest


def replaced_message(
    connection: Connection, conversation: ConversationRow, request: ChatRequest
) -> MessageRow | None:
    if request.replace_message_id is None:
        return None
    if conversation.room_id is not None:
        raise ChatloomError("invalid_request", "replace_message_id: not in a room")
    message = messages.get(connection, request.replace_message_id)
    if message is None or message.conversation_key != conversation.key:
        raise not_found("message for replace_message_id", request.replace_message_id)
    if message.role != "user":
        raise ChatloomError("invalid_request", "replace_message_id: name the user's message")
    return message


def drop_from(
    connection: Connection, conversation: ConversationRow, first: MessageRow
) -> ConversationRow:
    dropped = list(messages.between(connection, conversation.key, first.seq - 1, limit=END_OF_LOG))
    tombstones.add(connection, dropped)
    log.delete(connection, conversation, dropped)
    return log.reread(connection, conversation)
