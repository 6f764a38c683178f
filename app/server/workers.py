"""`--workers N`: several server processes on one port, replaced when they die."""

import logging
import multiprocessing
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from ...agent.errors import SetupError

logger = logging.getLogger(__name__)

RESTART_PAUSE = 1


def supervise(
    count: int, work: Callable[[Callable[[], None]], None], announce: Callable[[], None]
) -> None:
    """`work` serves until it is told to stop, and calls its argument once it listens."""
    context = multiprocessing.get_context("fork")
    ready, say_ready = context.Pipe(duplex=False)
    workers: list[BaseProcess] = []
    is_stopping = False

    def run_worker() -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        try:
            work(lambda: say_ready.send(None))
        except SetupError as error:
            say_ready.send(str(error))

    def start() -> None:
        workers.append(worker := context.Process(target=run_worker))
        worker.start()

    def stop(*_: object) -> None:
        nonlocal is_stopping
        is_stopping = True
        for worker in workers:
            worker.terminate()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    for _ in range(count):
        start()
    failure, started = None, 0
    while workers:
        wait([ready, *(worker.sentinel for worker in workers)])
        while ready.poll():
            if (message := ready.recv()) is None:
                if (started := started + 1) == count:
                    announce()
            elif started < count:
                failure = message
                stop()
            else:
                logger.error("%s", message)
        for worker in [worker for worker in workers if not worker.is_alive()]:
            workers.remove(worker)
            if not is_stopping:
                logger.error(
                    "Worker %s ended with %s; starting another", worker.pid, worker.exitcode
                )
                time.sleep(RESTART_PAUSE)
            if not is_stopping:
                start()
    if failure:
        raise SetupError(failure)
