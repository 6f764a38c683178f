"""Private files and folders that get their name only once they are whole."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...agent.disk import sync
from ...agent.errors import SetupError


@contextmanager
def appearing_whole(destination: Path) -> Iterator[Path]:
    """Yields where to make the file or folder. A kill leaves only `DESTINATION.unfinished-*`."""
    require_free(destination)
    prefix = f"{destination.name}.unfinished-"
    workshop = Path(tempfile.mkdtemp(prefix=prefix, dir=destination.parent))
    try:
        yield (made := workshop / "part")
        for path in [*(made.iterdir() if made.is_dir() else ()), made]:
            sync(path)
        require_free(destination)
        made.rename(destination)
        sync(destination.parent)
    finally:
        shutil.rmtree(workshop)


def require_free(destination: Path) -> None:
    if os.path.lexists(destination):
        raise SetupError(f"{destination} exists already, and is never overwritten")


def write_private(file: Path, chunks: Iterable[bytes]) -> None:
    file.touch(0o600, exist_ok=False)
    with file.open("wb") as output:
        output.writelines(chunks)
