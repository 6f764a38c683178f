"""One turn, from the request to the stored reply."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from itertools import count
from typing import cast

from ..agent.chat.graph import run_turn
from ..agent.chat.run import UNTUNED, RunContext, Tuning
from ..agent.chat.state import ChatState
from ..agent.errors import ChatloomError
from ..db.parts import pictures_in
from .accounts.access import SERVICE, Caller
from .accounts.links import Links
from .deletion.deletion_service import DeletionService
from .memory.context import ContextLoader
from .memory.summaries import Summaries
from .profiles import Profiles
from .requests.chat import FOR_THE_SERVICE, ChatRequest
from .runs.admission import Admission, Admitted, Turn, claim
from .runs.completion import (
    TurnProgress,
    explained,
    failed_to_store,
    final_state,
    finished,
    store_reply,
)
from .runs.events import Event
from .runs.metrics import Metrics
from .runs.registry import InTheWayError, Runs
from .runs.result import RunRecord
from .runs.run import Run
from .runs.run_service import RunService
from .storage.pictures import Attachments, Pictures
from .storage.storage import Storage

logger = logging.getLogger(__name__)

STORE_AGAIN_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class ChatStreamService:
    storage: Storage
    profiles: Profiles
    pictures: Pictures
    links: Links
    running: Runs
    admission: Admission
    summaries: Summaries
    run_service: RunService
    deletion: DeletionService
    metrics: Metrics

    async def start(self, caller: Caller, request: ChatRequest, tuning: Tuning = UNTUNED) -> Run:
        """Returns once the message is on disk. The run then goes on, whoever listens."""
        turn = await self._check(caller, request, tuning)
        return await self.running.admit(self._admit(turn))

    async def iterate_chunks(
        self, request: ChatRequest, caller: Caller = SERVICE
    ) -> AsyncGenerator[Event, None]:
        """Start a run and yield its events, one by one."""
        run = await self.start(caller, request)
        async for batch in run.batches():
            for _, event in batch:
                yield event

    async def _check(self, caller: Caller, request: ChatRequest, tuning: Tuning) -> Turn:
        caller.require_self(request.user_id)
        user_id = request.user_id or caller.user_id
        if user_id is None:
            raise ChatloomError("invalid_request", "user_id: required")
        for field in FOR_THE_SERVICE:
            if getattr(request, field) is not None:
                caller.require_service(field)
        profile = self.profiles.for_caller(caller, request.profile)
        await profile.bot.check(request.options())
        attachments = await self.pictures.read(request.images)
        # Drop the pictures' base64, which would otherwise last as long as the run.
        request = request.model_copy(update={"images": []}) if request.images else request
        return Turn(caller, user_id, request, profile, attachments, tuning)

    async def _admit(self, turn: Turn) -> Run:
        while True:
            try:
                with self.running.reserving() as run_id:
                    admitted = await self.pictures.write(
                        turn.attachments, self.admission.admit, turn, run_id
                    )
                    if isinstance(admitted, Admitted):
                        run = Run(admitted.run, admitted.message, self.links)
                        self.running.add(run)
                        self.running.spawn(self._execute(run, turn, admitted))
                        return run
                if joined := await self.run_service.find(turn.caller, admitted.run_id):
                    return joined
            except InTheWayError as blocked:
                await self.running.cancel(blocked.run_ids)

    async def _execute(self, run: Run, turn: Turn, admitted: Admitted) -> None:
        progress = TurnProgress(
            run=run,
            profile=turn.profile,
            usage_key=admitted.usage_key,
            conversation=admitted.conversation,
            reply=admitted.reply,
        )
        state = await final_state(run, self._answer(progress, turn, admitted))
        try:
            record = await self._store(progress, finished(progress, state))
        finally:
            self.running.remove(run)
        self.metrics.record(record.row)
        if record.row.status == "completed" and progress.run_context.wants_summary:
            budget, options = progress.run_context.budget, turn.request.options()
            self.summaries.begin(admitted.reply, turn.profile.bot, budget, options)

    async def _answer(self, progress: TurnProgress, turn: Turn, admitted: Admitted) -> ChatState:
        run, message = progress.run, admitted.message
        if admitted.needs_purge:
            self.running.spawn(self.deletion.after_edit(admitted.conversation.key))
        await self.running.cancel(admitted.interrupts)
        while run.row.status == "queued":
            run.may_be_next.clear()
            if conversation := await self.storage.write(claim, admitted.reply):
                progress.conversation, run.row.status = conversation, "running"
                progress.queued_ms = run.elapsed_ms()
            else:
                await run.may_be_next.wait()

        conversation = progress.conversation
        loader = ContextLoader(self.storage, turn.profile.bot, conversation, message)
        progress.run_context = RunContext(
            run_id=run.id,
            seq=admitted.reply.seq,
            emit=run.emit,
            load_context=loader,
            room_id=conversation.room_id,
            tuning=turn.tuning,
            claims=turn.caller.claims,
        )
        fields = {
            **turn.request.options(),
            "prompt": message.content,
            "images": message.pictures or None,
            "user_id": message.user_id,
            "conversation_id": conversation.id,
            "user_info": {"user_id": message.user_id, "user_name": message.user_name},
        }
        inputs = {name: value for name, value in fields.items() if value is not None}
        graph, thread_id = turn.profile.graph, conversation.thread_id
        try:
            return await run_turn(graph, thread_id, cast(ChatState, inputs), progress.run_context)
        finally:
            progress.summary_seq = loader.summary_seq

    async def _store(self, progress: TurnProgress, record: RunRecord) -> RunRecord:
        """Commit, then tell. If the commit fails, tell that, and store the failure once we can."""
        run = progress.run
        for attempt in count():
            try:
                keys = pictures_in(record.parts)
                attachments = Attachments(
                    keys, progress.run_context.output_pictures if keys else ()
                )
                record = await self.pictures.write(attachments, store_reply, progress, record)
                break
            except Exception as caught:
                if attempt == 0:
                    continue  # The commit may have gone through unheard. Trying again finds out.
                if not run.has_ended:
                    error = explained(caught, run)
                    logger.error("run=%s: %s", run.id, error.message)
                    run.end(record := failed_to_store(record, error))
                if self.running.is_closed:
                    break
                await asyncio.sleep(STORE_AGAIN_SECONDS)
        if not run.has_ended:
            run.end(record)
        return record
