"""The `chatloom` command, as a user meets it."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.processes import wait_until
from tests.support.scripts import PLAIN_REPLY, says, unique
from tests.support.server import CHATLOOM, Server, clean_environment


def chatloom(*arguments, folder, environment, input=None):
    command = [CHATLOOM, *map(str, arguments)]
    return subprocess.run(
        command,
        cwd=folder,
        env=environment,
        input=input,
        capture_output=True,
        text=True,
        timeout=90,
    )


@pytest.fixture
def environment(tmp_path, provider):
    variables = {"LLM_BASE_URL": provider.base_url, "LLM_MODEL": "scripted"}
    return clean_environment(**variables, CHATLOOM_DATA_DIR=str(tmp_path / "data"))


def assert_one_line(result, *words):
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert all(word in line for word in words), line


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", CHATLOOM, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "serve" in result.stdout
    assert not {"langgraph", "fastapi", "sqlalchemy", "pydantic"} & set(result.stderr.split())


def test_serve_says_where_it_listens_which_model_the_zone_and_the_data(server):
    for fact in (server.url, "scripted", "Asia/Shanghai", str(server.data)):
        assert fact in server.process.output()


def test_a_taken_port_gets_one_line(tmp_path, environment):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = chatloom("serve", "--port", port, folder=tmp_path, environment=environment)

    assert_one_line(result, str(port), "--port")


def test_without_a_key_it_listens_on_loopback_only(tmp_path, environment):
    result = chatloom("serve", "--host", "0.0.0.0", folder=tmp_path, environment=environment)

    assert_one_line(result, "CHATLOOM_API_KEY")


def test_a_second_process_on_one_data_folder_is_refused(server):
    result = chatloom("serve", "--port", 0, folder=server.folder, environment=server.environment)

    assert_one_line(result, "Another Chatloom process", str(server.data))


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('[profiles.a]\nprovider = "nobody"', ["profiles.a", "nobody"]),
        ('[profiles.a]\ntext_template = "{{ reply"', ["profiles.a", "text_template"]),
        ('[profiles.a]\ntools = ["missing.py:weather"]', ["profiles.a.tools", "missing.py"]),
        ("workers = 2", ["CHATLOOM_DATABASE_URL"]),
        ('data_dir = "x"\nprot = 1', ["prot", "did you mean port"]),
    ],
)
def test_a_wrong_setting_gets_one_line(tmp_path, environment, config, words):
    (tmp_path / "chatloom.toml").write_text(config)

    assert_one_line(
        chatloom("serve", "--port", 0, folder=tmp_path, environment=environment), *words
    )


def test_chat_goes_through_the_running_server(server):
    user = unique()
    result = chatloom(
        "chat", "--user", user, folder=server.folder, environment=server.environment, input="Hi\n"
    )

    assert result.stdout == f"{PLAIN_REPLY}\n"
    assert len(server.get("/messages/single/", uid=user)) == 2


def test_chat_takes_an_address_with_no_scheme(server, tmp_path, environment):
    address = f"127.0.0.1:{server.port}"
    arguments = "chat", "--user", unique(), "--url", address
    result = chatloom(*arguments, folder=tmp_path, environment=environment, input="Hi\n")

    assert result.stdout == f"{PLAIN_REPLY}\n"


def test_chat_needs_no_server_and_remembers(tmp_path, environment, provider):
    mark = unique()
    chatloom("chat", folder=tmp_path, environment=environment, input=f"{mark}\n")

    prompts = f"\nAgain\n{provider.wire('bad-key')}\n"
    result = chatloom("chat", folder=tmp_path, environment=environment, input=prompts)

    assert result.stdout.startswith(PLAIN_REPLY)
    assert result.returncode == 1 and "provider_auth" in result.stderr
    assert len(provider.requests(mark)) == 3


def test_chat_says_so_when_a_reply_is_cut_off(tmp_path, provider):
    script = provider.script(says("Half", 120))
    with Server(tmp_path, provider) as server, ThreadPoolExecutor() as pool:
        chat = pool.submit(
            chatloom, "chat", folder=tmp_path, environment=server.environment, input=script
        )
        wait_until(lambda: provider.open_requests(script))
        server.stop(signal.SIGKILL)

    assert_one_line(chat.result())
