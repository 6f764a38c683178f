"""A run on messages that the caller keeps. It stores its row and its usage, and no text."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ...agent.attachments import Picture, data_url, is_key
from ...agent.chat.graph import run_turn
from ...agent.chat.run import RunContext, Tuning
from ...agent.chat.state import ChatState
from ...agent.context.message import Context, Message, text_message
from ...agent.context.request import recent_pictures
from ...agent.errors import ChatloomError
from ...db import runs, usage, users
from ...db.engine import Connection
from ...db.keys import now
from ...db.parts import without
from ...db.runs import RunRow
from ..accounts.access import Caller
from ..accounts.links import Links
from ..accounts.quotas import Quotas
from ..profiles import Profile, Profiles
from ..storage.pictures import Pictures
from ..storage.storage import Storage
from .admission import require_capacity
from .completion import Progress, final_state, finished, spent
from .events import PictureMade
from .metrics import Metrics
from .registry import Runs
from .run import Run

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Said:
    role: Literal["user", "assistant"]
    text: str
    images: Sequence[str]
    field: str  # Where the request has it, for errors.


@dataclass(frozen=True, slots=True, kw_only=True)
class StatelessRequest:
    messages: Sequence[Said]  # None is empty, and the last is the user's.
    profile: str | None = None
    user_id: str | None = None
    system_prompt: str | None = None
    temperature: float | None = None
    tuning: Tuning = field(default_factory=Tuning)


@dataclass(frozen=True, kw_only=True)
class StatelessService:
    storage: Storage
    profiles: Profiles
    pictures: Pictures
    links: Links
    running: Runs
    quotas: Quotas
    metrics: Metrics

    async def start(self, caller: Caller, request: StatelessRequest) -> Run:
        """Returns once the run is charged. Whoever stops listening should stop it."""
        caller.require_self(request.user_id)
        if request.system_prompt is not None:
            caller.require_service("system_prompt")
        profile = self.profiles.for_caller(caller, request.profile)
        messages, pictures = await self._read(caller, request.messages, profile)

        async def given_context(*_: object) -> Context:
            return Context("", messages)

        run_context = RunContext(
            claims=caller.claims,
            load_context=given_context,
            is_whole=True,
            tuning=request.tuning,
            pictures=pictures,
        )
        inputs: ChatState = {
            "prompt": messages[-1]["content"],
            "images": messages[-1].get("images"),
            "user_id": (user_id := request.user_id or caller.user_id),
            "user_info": {"user_id": user_id},
            "system_prompt": request.system_prompt,
            "temperature": request.temperature,
        }
        return await self.running.admit(self._admit(profile, inputs, run_context))

    async def _read(
        self, caller: Caller, given: Sequence[Said], profile: Profile
    ) -> tuple[list[Message], dict[str, Picture]]:
        """Clients resend every old picture. Only those that the model will see are decoded."""
        unread: list[Message] = [
            {"role": said.role, "content": "", "tokens": 0, "images": list(said.images)}
            for said in given
        ]
        shown = set(recent_pictures(unread))
        read: dict[str, Picture] = {}
        messages = []
        for seq, said in enumerate(given, 1):
            for source in said.images:
                if source in shown and source not in read:
                    read[source] = await self._picture(caller, source, said.field, profile)
            hidden = [profile.bot.phrases.picture for source in said.images if source not in shown]
            message = text_message(said.role, " ".join([said.text, *hidden]))
            message["seq"] = seq
            if keys := [read[source].key for source in said.images if source in shown]:
                message["images"] = keys
            messages.append(message)
        return messages, {picture.key: picture for picture in read.values()}

    async def _picture(self, caller: Caller, source: str, field: str, profile: Profile) -> Picture:
        if is_key(source):
            return Picture(source, await self.pictures.get(caller, source))
        return await profile.bot.reader.read(source, field)

    async def _admit(self, profile: Profile, inputs: ChatState, run_context: RunContext) -> Run:
        with self.running.reserving() as run_id:
            require_capacity(self.running, self.quotas.limits)
            row, usage_key = await self.storage.write(
                self._begin, run_id, inputs["user_id"], profile
            )
            self.running.add(run := Run(row, None, self.links))
        progress = Progress(run=run, profile=profile, usage_key=usage_key, run_context=run_context)
        run_context.run_id, run_context.emit = run_id, run.emit
        self.running.spawn(self._execute(progress, inputs))
        return run

    def _begin(
        self, connection: Connection, run_id: str, user_id: str | None, profile: Profile
    ) -> tuple[RunRow, int]:
        """Returns the run's row, and its entry in the ledger."""
        user_key = users.save(connection, user_id).key if user_id else None
        usage_key = self.quotas.charge(connection, user_key, None)
        row = RunRow.stateless(run_id, user_id, user_key, now(), profile.name)
        row.process_id = self.running.process_id
        runs.add(connection, row)
        return row, usage_key

    async def _execute(self, progress: Progress, inputs: ChatState) -> None:
        run, run_context = progress.run, progress.run_context
        work = run_turn(progress.profile.stateless_graph, None, inputs, run_context)
        record = finished(progress, await final_state(run, work))
        try:
            tokens = spent(run_context, record.content, was_stopped=run.stop_reason is not None)
            await self.storage.write(store_ending, record.row, progress.usage_key, tokens)
        except ChatloomError as error:  # The reply is paid for and needs no disk, so it goes out.
            logger.error("run=%s: its tokens were not counted: %s", run.id, error.message)
        finally:
            for picture in run_context.output_pictures:  # Not stored, so they have no link.
                run.emit(PictureMade(picture.key, data_url(picture.key, picture.data)))
            run.end(replace(record, parts=without(record.parts, "picture")))
            self.running.remove(run)
        self.metrics.record(record.row)


def store_ending(connection: Connection, row: RunRow, usage_key: int, tokens: usage.Spent) -> None:
    row = replace(row, context_first_seq=None)  # Its messages have no place in any log.
    if row.error:  # A provider's words may quote the request.
        row.error = {**row.error, "message": ""}
    runs.finish(connection, row)
    usage.settle(connection, usage_key, tokens)
