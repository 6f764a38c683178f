import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
import pytest
from huggingface_hub import constants as hub

from chatloom.agent.errors import SetupError
from chatloom.agent.model.embedded import embedded_model
from tests.support.processes import Child, free_port, wait_until

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOL_FILE = "chatloom/models/default/SmolLM2-135M-Instruct.gguf"
PARENT = """
import dataclasses, json, pathlib, signal, sys, time
from chatloom.agent.model.embedded import embedded_model

signal.signal(signal.SIGINT, lambda *_: pathlib.Path("interrupted").touch())
with embedded_model(sys.argv[1]) as model:
    pathlib.Path("model.part").write_text(json.dumps(dataclasses.asdict(model)))
    pathlib.Path("model.part").rename("model.json")
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def smol():
    """The real small model, downloaded and converted if this machine hasn't yet."""
    with embedded_model(SMOL):
        return Path(hub.HF_ASSETS_CACHE, SMOL_FILE)


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files` and refuses the rest. A file named slow.gguf never finishes."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        file = self.server.files.get(self.path)
        self.send_response(200 if file else 403)
        self.send_header("Content-Length", str(file.stat().st_size if file else 0))
        self.send_header("ETag", '"0123"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return file

    def do_GET(self):
        if not (file := self.do_HEAD()):
            return
        with suppress(OSError):
            while file.name == "slow.gguf":
                self.wfile.write(b"0")
                time.sleep(0.05)
            self.wfile.write(file.read_bytes())

    def log_message(self, *_):
        pass


@pytest.fixture
def fake_hub(smol, monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked = {}, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server
        server.shutdown()


@contextmanager
def parent_process(name, folder):
    parent = Child([sys.executable, "-P", "-c", PARENT, name], cwd=folder)
    try:
        yield parent
    finally:
        parent.end()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def failure(name):
    with pytest.raises(SetupError) as raised, embedded_model(name):
        pass
    message = str(raised.value)
    assert "\n" not in message
    assert "LLM_BASE_URL" in message
    return message


def test_the_real_model_answers_only_with_its_key_and_ends_with_a_killed_parent(smol, tmp_path):
    for module in ("agent", "app", "db", "json"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('the user wrote this')")
    request = {
        "temperature": 0,
        "max_tokens": 16,
        "messages": [
            {"role": "system", "content": "You are a helpful assistant."},
            {"role": "user", "content": "My name is Mei."},
            {"role": "assistant", "content": "Hello!"},
            {"role": "user", "content": "What is my name?"},
        ],
    }
    with parent_process(SMOL, tmp_path) as parent:
        wait_until(lambda: (tmp_path / "model.json").exists() or parent.poll() is not None)
        assert parent.poll() is None, parent.output()
        model = json.loads((tmp_path / "model.json").read_text())
        [child] = psutil.Process(parent.pid).children()
        assert {socket.laddr.ip for socket in child.net_connections()} == {"127.0.0.1"}
        assert model["api_key"] not in str([child.cmdline(), child.environ()])

        os.killpg(parent.pid, signal.SIGINT)  # What Ctrl-C does.
        wait_until((tmp_path / "interrupted").exists)
        with httpx.Client(base_url=model["base_url"], timeout=120, trust_env=False) as http:
            assert http.post("/chat/completions", json=request).status_code == 401
            key = {"Authorization": f"Bearer {model['api_key']}"}
            reply = http.post("/chat/completions", json=request, headers=key).json()
        assert "Mei" in reply["choices"][0]["message"]["content"]

        parent.kill()
        wait_until(lambda: has_ended(child))


def test_a_file_on_disk_is_served_until_the_block_ends(smol):
    before = set(psutil.Process().children())
    with embedded_model(f" {smol} ") as model:
        [child] = set(psutil.Process().children()) - before
        assert model.name == "SmolLM2-135M-Instruct"
        assert model.api_key not in repr(model)
    assert has_ended(child)


def test_a_hub_file_is_downloaded_once_and_then_needs_no_network(fake_hub, smol, capfd):
    fake_hub.files["/acme/tiny/resolve/main/q8/tiny.gguf"] = smol
    with embedded_model("acme/tiny/q8/tiny.gguf") as model:
        assert model.name == "tiny"
    assert "Downloading acme/tiny/q8/tiny.gguf" in capfd.readouterr().err
    fake_hub.asked.clear()
    with embedded_model("acme/tiny/q8/tiny.gguf"):
        assert fake_hub.asked == []


def test_only_the_default_falls_back_to_the_toy_and_it_says_why(fake_hub, smol, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", hub.HF_ASSETS_CACHE)
    with embedded_model() as model:
        assert model.name == "SmolLM2-135M-Instruct"
        assert "a toy" in model.description
        assert "the hub refused ggml-org/Qwen3-1.7B-GGUF (HTTP 403)" in model.description
    assert "the hub refused acme/big (HTTP 403)" in failure("acme/big/big.gguf")


def test_an_unreachable_hub_is_named_for_both_default_models(fake_hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    message = failure(None)
    assert "Qwen3-1.7B-GGUF could not be fetched" in message
    assert f"{SMOL} could not be fetched" in message


def test_a_download_ends_with_a_killed_parent_and_leaves_no_partial_file(fake_hub, tmp_path):
    (tmp_path / "slow.gguf").write_bytes(bytes(10_000))
    fake_hub.files["/acme/big/resolve/main/slow.gguf"] = tmp_path / "slow.gguf"
    with parent_process("acme/big/slow.gguf", tmp_path) as parent:
        wait_until(lambda: list(tmp_path.rglob("*.incomplete")))
        [child] = psutil.Process(parent.pid).children()
        parent.kill()
        wait_until(lambda: has_ended(child))
    assert list(tmp_path.rglob("*.incomplete")) == []


def test_two_first_starts_at_once_share_one_sound_conversion(smol, monkeypatch, tmp_path, capfd):
    def start(_):
        with embedded_model(SMOL) as model:
            return model.api_key

    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path))
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(start, range(2)))) == 2
    assert capfd.readouterr().err.count("Converting") == 1
    assert (tmp_path / SMOL_FILE).stat().st_size == smol.stat().st_size


def test_a_bad_file_is_named_with_its_fault(smol, tmp_path):
    file = tmp_path / "model.gguf"
    assert "which is not a file" in failure(str(file))
    file.write_text("<html>Sign in</html>")
    assert f"{file} is not a GGUF file" in failure(str(file))
    with smol.open("rb") as whole:
        file.write_bytes(whole.read(5_000_000))
    assert "corrupted or incomplete" in failure(str(file))


@pytest.mark.parametrize(
    ("runtime", "cause"),
    [
        ("raise ImportError('libgomp.so.1: cannot open shared object file')", "libgomp1"),
        (
            "import resource, signal; resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
            "signal.raise_signal(signal.SIGILL)",
            "AVX2",
        ),
    ],
)
def test_what_the_machine_lacks_is_named(runtime, cause, monkeypatch, tmp_path):
    (tmp_path / "xllamacpp.py").write_text(runtime)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert cause in failure(SMOL)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("chatloom.agent.model.embedded", {"xllamacpp", "numpy", "gguf", "huggingface_hub"}),
        ("chatloom.agent.model.embedded.child", {"langgraph", "langchain_core", "numpy"}),
    ],
)
def test_neither_process_imports_the_libraries_of_the_other(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert unwanted.isdisjoint(imported)
