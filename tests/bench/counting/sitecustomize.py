"""With this folder on its path, a server prints how many tasks it has on SIGUSR1."""

import asyncio
import signal

signal.signal(signal.SIGUSR1, lambda *_: print(f"tasks={len(asyncio.all_tasks())}", flush=True))
