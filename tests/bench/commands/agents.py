"""CPU for a declared agent's call with one tool round, against the same call in Pydantic AI."""

import argparse
import json
import os
import statistics
import subprocess
import sys

from tests.bench.commands import positive, progress
from tests.bench.load import BenchFailure
from tests.bench.meters import hardware
from tests.bench.page import Row, add_write_option, against, markdown, number, numbers, publish
from tests.bench.peers.typed_call import ANSWER
from tests.bench.servers import FOREIGN_SETTINGS, PEERS, peers_python
from tests.support.provider import completion
from tests.support.scripts import calls, says, scripted_provider

LABELS = {
    "chatloom": "Chatloom",
    "pydantic-ai": "Pydantic AI, output tool",
    "pydantic-ai-native": "Pydantic AI, native output",
}
AT_ONCE = (1, 20)
GOAL_RATIO = 2
TOKEN_LENGTH = 4


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench agents", description=__doc__)
    parser.add_argument("--calls", type=positive, default=100, help="in each run")
    parser.add_argument("--repeat", type=positive, default=3, help="report medians of so many runs")
    add_write_option(parser)
    options = parser.parse_args(arguments)

    runs = {(library, at_once): [] for at_once in AT_ONCE for library in LABELS}
    with scripted_provider() as provider:
        for _ in range(options.repeat):
            for (library, at_once), figures in runs.items():
                figures.append(measure(provider, library, options.calls, at_once))
                progress(f"{LABELS[library]}, {at_once} at once: {figures[-1]:.2f} ms")
    cpu = {key: statistics.median(figures) for key, figures in runs.items()}
    note, row = f"medians of {options.repeat} runs of {options.calls} calls", page_row(cpu)
    print(f"{table(cpu)}\n\nOn {hardware()}: {note}.\n{row.goal}")
    if options.write:
        publish("Declared agents", note, [row])


def measure(provider, library, count, at_once):
    provider.http.put(f"/cases/{library}", json={"responses": responses(library)})
    python = sys.executable if library == "chatloom" else peers_python()
    script = [PEERS / "typed_call.py", library, provider.base_url, library, count, at_once]
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(FOREIGN_SETTINGS) and not name.upper().endswith("_PROXY")
    }
    done = subprocess.run([python, *map(str, script)], env=environment, capture_output=True)
    if done.returncode:
        raise BenchFailure(f"{LABELS[library]}: {done.stderr.decode()[-1000:]}")
    return float(done.stdout.split()[-1])


def responses(library):
    """Chatloom always streams, so it reads its answer a token at a time, and the peer at once."""
    answer = json.dumps(ANSWER)
    if library == "chatloom":
        tokens = [answer[i : i + TOKEN_LENGTH] for i in range(0, len(answer), TOKEN_LENGTH)]
        return [calls("lookup", waybill_no="SF1"), says(*tokens)]
    last = call_of("final_result", answer) if library == "pydantic-ai" else {"content": answer}
    return [whole(call_of("lookup", '{"waybill_no": "SF1"}')), whole(last)]


def call_of(name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"id": f"call-{name}", "type": "function", "function": function}]}


def whole(message):
    reason = "tool_calls" if "tool_calls" in message else "stop"
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    return {"status": 200, "body": completion("chat.completion", choices=[choice])}


def table(cpu):
    rows = [[label, *(number(cpu[name, n]) for n in AT_ONCE)] for name, label in LABELS.items()]
    return markdown(["Library", *(f"CPU ms a call: {n} at once" for n in AT_ONCE)], rows)


def page_row(cpu):
    ours = [cpu["chatloom", n] for n in AT_ONCE]
    best = [min(cpu[name, n] for name in LABELS if name != "chatloom") for n in AT_ONCE]
    ratios = [theirs / ms for theirs, ms in zip(best, ours, strict=True)]
    work = f"CPU ms a call with one tool round, {numbers(AT_ONCE)} at once"
    goal = against(ratios, [GOAL_RATIO] * len(ratios))
    return Row(work, numbers(ours), f"{numbers(best)}, Pydantic AI", goal)
