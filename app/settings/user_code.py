"""Loading a user's tools and agents by file path.

Their folder never joins `sys.path`, since it may hold an `app.py`, `agent.py` or `db/` of its own.
It becomes a package under a private name, so their files can import each other as `.name`.
"""

import sys
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ...agent.errors import SetupError


def load(reference: str, folder: Path, setting: str) -> Any:
    """The object that `file.py:name` refers to."""
    file_name, _, name = (part.strip() for part in reference.rpartition(":"))
    if not file_name.endswith(".py") or not name:
        raise SetupError(f"{setting}: write {reference!r} as file.py:name")
    file = (folder / Path(file_name).expanduser()).resolve()
    if not file.is_file():
        raise SetupError(f"{setting}: there is no file {file}")

    package = f"_chatloom_user_{sha256(bytes(file.parent)).hexdigest()[:12]}"
    sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(file.parent)]
    try:
        module = import_module(f"{package}.{file.stem}")
    except Exception as error:
        hint = ""
        if isinstance(error, ImportError) and (file.parent / f"{error.name}.py").exists():
            hint = f" (import the file beside it as `.{error.name}`)"
        raise SetupError(f"{setting}: {file_name} raised {error!r}{hint}") from None
    if not hasattr(module, name):
        raise SetupError(f"{setting}: {file_name} has no {name}")
    return getattr(module, name)
