import openai

from tests.app.protocols.test_openai import ask, deltas, spent
from tests.support.scripts import says


def test_a_stateless_run_on_postgres_lasts_although_it_has_no_conversation(
    postgres_backed, provider
):
    mei, script = postgres_backed.user(), provider.script(says("Begun, ", 6, "ended"))
    with openai.OpenAI(base_url=f"{postgres_backed.url}/v1", api_key="unused") as client:
        chunks = list(ask(client, script, user=mei.id, stream=True))
    assert "".join(deltas(chunks)) == "Begun, ended"
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert spent(postgres_backed, mei.id)["runs"] == 1
    assert postgres_backed.places_holding("Begun, ended") == []
