import pytest
from pydantic import ValidationError

from chatloom.agent.model.providers.habits import known_habits
from chatloom.agent.model.providers.provider import Provider

AZURE = "https://a.openai.azure.com/openai/deployments/d/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" https://a.example/v1/ \n", "https://a.example/v1/chat/completions"),
        ("HTTPS://A.example/v1/chat/completions/", "https://a.example/v1/chat/completions"),
        ("https://api.deepseek.com", "https://api.deepseek.com/chat/completions"),
        ("http://localhost:11434", "http://localhost:11434/v1/chat/completions"),
        ("https://a.openai.azure.com/", "https://a.openai.azure.com/openai/v1/chat/completions"),
        (AZURE, AZURE),
    ],
)
def test_a_base_url_is_taken_as_people_paste_it(typed, url):
    assert Provider(base_url=typed).endpoint("chat/completions") == (url, {})


@pytest.mark.parametrize(
    ("settings", "headers"),
    [
        ({"api_key": " k\r\n"}, {"Authorization": "Bearer k"}),
        ({"api_key": ""}, {}),
        ({"api_key": "k", "base_url": AZURE}, {"api-key": "k"}),
        ({"api_key": "k", "headers": {"authorization": "Own"}}, {"authorization": "Own"}),
        ({"base_url": "https://me:pw@a.example"}, {"Authorization": "Basic bWU6cHc="}),
    ],
)
def test_credentials_go_in_the_header_that_the_provider_reads(settings, headers):
    url, sent = Provider(**{"base_url": "https://a.example", **settings}).endpoint("models")
    assert sent == headers
    assert "@" not in url


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("base_url", "a.example/v1?key=hunter2"),
        ("base_url", "ftp://me:hunter2@a.example"),
        ("base_url", "https://me:hunter2@a.example:port"),
        ("api_key", "hunter2…"),
        ("headers", {"X-Key": "hunter2\nmore"}),
        ("habits", "nobody"),
        ("stall_timeout", 0),
        ("apikey", "hunter2"),
    ],
)
def test_a_bad_setting_is_refused_by_name_without_being_shown(field, value):
    with pytest.raises(ValidationError, match=field) as caught:
        Provider(**{"base_url": "https://a.example", field: value})
    assert "hunter2" not in str(caught.value)


def test_a_provider_can_be_shown_without_its_secrets():
    provider = Provider(
        base_url="https://me:hunter2@a.example/v1?k=hunter2", headers={"K": "hunter2"}
    )
    assert provider.address == "https://a.example/v1"
    assert "hunter2" not in repr(provider)


def test_habits_are_detected_by_whole_host_and_can_be_overridden():
    def habits(host, **settings):
        return Provider(base_url=f"https://{host}/v1", **settings).resolve_habits()

    assert habits("api.groq.com") == habits("a.example", habits="Groq") == known_habits()["groq"]
    assert habits("notopenrouter.ai") == known_habits()["generic"]
    assert not habits("api.groq.com", vision=False).vision
