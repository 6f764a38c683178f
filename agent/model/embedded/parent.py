"""Start the child that serves the model, and end it."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ...errors import SetupError

# -P keeps the working folder, which may hold a user's own agent.py, off the child's path.
COMMAND = (sys.executable, "-P", "-m", "chatloom.agent.model.embedded.child")
HUB_DEFAULTS = {"HF_HUB_ETAG_TIMEOUT": "5", "HF_HUB_DISABLE_TELEMETRY": "1"}
ILLEGAL_INSTRUCTION = (-signal.SIGILL, 0xC000001D)  # POSIX, Windows
SECONDS_TO_END = 5


@dataclass(frozen=True)
class EmbeddedModel:
    """A running model, reached like any OpenAI-compatible provider."""

    base_url: str
    api_key: str = field(repr=False)
    name: str
    description: str
    context_tokens: int
    max_tokens: int


@contextmanager
def embedded_model(name: str | None = None) -> Iterator[EmbeddedModel]:
    """Serve `name` (a GGUF path, or `org/repo/file.gguf` on the hub) until the block ends.

    Raises `SetupError` if the model can't be found, fetched or loaded.
    """
    child = subprocess.Popen(
        [*COMMAND, name or ""],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=HUB_DEFAULTS | os.environ,
        # Out of reach of the terminal's Ctrl-C, so that running replies can finish.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    try:
        yield _await_report(child)
    finally:
        _end(child)


def _await_report(child: subprocess.Popen[bytes]) -> EmbeddedModel:
    assert child.stdout
    line = child.stdout.readline()
    report = json.loads(line) if line else {"error": _cause_of_death(child.wait())}
    if "error" in report:
        raise SetupError(
            f"The embedded model can't start: {report['error']}. "
            "To use a provider instead, set LLM_BASE_URL, LLM_API_KEY and LLM_MODEL."
        )
    return EmbeddedModel(**report)


def _cause_of_death(status: int) -> str:
    if status in ILLEGAL_INSTRUCTION:
        return "this processor lacks instructions that llama.cpp needs (AVX2 on x86)"
    if status < 0:
        return f"its process was ended by a signal ({signal.strsignal(-status)})"
    return f"its process ended with status {status}"


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):
        child.communicate(timeout=SECONDS_TO_END)  # Closing its stdin is the request to end.
        return
    child.kill()
    child.communicate()
