"""What a server needs before its event loop starts, and what it says about it."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from pydantic import SecretStr

from ...agent.errors import SetupError
from ...agent.model.embedded import embedded_model
from ...agent.model.providers.provider import Provider, Unavailable
from ...services.storage.opening import open_storage
from ...services.storage.storage import Storage
from ..http.gate import is_loopback
from ..settings.schema import Settings


@dataclass(frozen=True)
class Resources:
    settings: Settings
    listener: socket.socket
    storage: Storage | None
    providers: dict[str, Provider | Unavailable]
    model: str

    @property
    def url(self) -> str:
        host, port = self.listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def banner(self) -> str:
        settings = self.settings
        access = f"with the key, on {settings.host}" if settings.api_key else "this machine only"
        data = "PostgreSQL" if settings.database_url else str(settings.data_dir.resolve())
        if settings.database_url or settings.images_url:
            data += f", with pictures in {settings.images_url or settings.data_dir.resolve()}"
        return (
            f"Chatloom is listening on {self.url} ({access})\n"
            f"  Model:     {self.model}\n"
            f"  Time zone: {settings.timezone}\n"
            f"  Data:      {data}\n"
            f"  API docs:  {self.url}/docs"
        )


@contextmanager
def open_resources(settings: Settings) -> Iterator[Resources]:
    """The quick failures come first, before a model is downloaded."""
    require_servable(settings)
    with ExitStack() as stack:
        listener = stack.enter_context(bind(settings))
        # Connections don't survive a fork, so each worker opens its own.
        storage = stack.enter_context(storage_of(settings)) if settings.workers == 1 else None
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        providers: dict[str, Provider | Unavailable] = dict(settings.providers)
        profile = settings.all_profiles["default"]
        model = ""
        if settings.needs_embedded_model:
            providers["default"], model = start_embedded_model(settings, stack)
        if provider := settings.providers.get(profile.provider):
            model = f"{profile.model or provider.model} at {provider.address}"
        resources = Resources(settings, listener, storage, providers, model)
        settings.address_file.write_text(resources.url)
        stack.callback(settings.address_file.unlink, missing_ok=True)
        yield resources


def require_servable(settings: Settings) -> None:
    if not settings.api_key and not is_loopback(settings.host):
        raise SetupError(f"Set CHATLOOM_API_KEY to listen on {settings.host}: others can reach it")
    if settings.workers > 1 and not (settings.database_url and os.name == "posix"):
        raise SetupError("--workers needs CHATLOOM_DATABASE_URL, and Linux or macOS")


def storage_of(settings: Settings, *, read_only: bool = False) -> AbstractContextManager[Storage]:
    return open_storage(
        settings.data_dir, settings.postgres_url, settings.images_url, read_only=read_only
    )


def bind(settings: Settings) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise cannot_listen(settings, error) from None
    return listener


def cannot_listen(settings: Settings, error: OSError) -> SetupError:
    hint = "; choose another with --port" if error.errno == errno.EADDRINUSE else ""
    return SetupError(
        f"Can't listen on {settings.host} port {settings.port}: {error.strerror}{hint}"
    )


def start_embedded_model(
    settings: Settings, stack: ExitStack
) -> tuple[Provider | Unavailable, str]:
    try:
        model = stack.enter_context(embedded_model(settings.embedded_model))
    except SetupError as error:
        if settings.embedded_model:
            raise
        return Unavailable(str(error)), f"none, so only history works. {error}"
    provider = Provider(
        base_url=model.base_url,
        api_key=SecretStr(model.api_key),
        model=model.name,
        habits="llama.cpp",
        vision=False,
        context_tokens=model.context_tokens,
        max_tokens=model.max_tokens,
    )
    return provider, model.description
