"""Traces, as OpenTelemetry's own exporter sends them to a collector."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.processes import ROOT, wait_until
from tests.support.scripts import calls, says
from tests.support.server import Server

CONFIG = f"""
[profiles.default]
graph = "{ROOT.as_posix()}/examples/moderation.py:build"
tools = ["{ROOT.as_posix()}/tests/support/user_code.py:weather"]

[profiles.agent]
graph = "{ROOT.as_posix()}/examples/own_agent.py:build"
"""


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                server.spans += (span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def label(span, name):
    found = (a.value.string_value for a in span.attributes if a.key == f"langsmith.metadata.{name}")
    return next(found, None)


def test_a_turn_is_one_trace_with_its_calls_user_and_conversation(collector, provider, tmp_path):
    address = f"http://127.0.0.1:{collector.server_port}"
    variables = {
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_TRACING_MODE": "otel",
        "LANGSMITH_ENDPOINT": address,  # So that nothing could leave this machine.
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{address}/v1/traces",
        "OTEL_BSP_SCHEDULE_DELAY": "100",
    }
    with Server(tmp_path, provider, CONFIG, **variables) as server:
        user, tools = server.user(), {"default": "weather", "agent": "stock"}
        arguments = {"weather": {"city": "Oslo"}, "stock": {"product": "tea"}}
        runs = {}
        for profile, tool in tools.items():
            asking = calls(tool, **arguments[tool])
            asking["stream"][0]["choices"][0]["delta"]["role"] = "assistant"
            runs[user.say(provider.script(asking, says("Fine.")), profile=profile)["run_id"]] = tool
        wait_until(lambda: [span.name for span in collector.spans].count("postprocess") == 2)
        wait_until(lambda: [span.name for span in collector.spans].count("chat") == 2)

    assert len({span.trace_id for span in collector.spans}) == 2
    for run_id, tool in runs.items():
        spans = [span for span in collector.spans if label(span, "chatloom_run_id") == run_id]
        (root,) = [span for span in spans if not span.parent_span_id]
        names = [span.name for span in spans]
        assert root.name == "chat" and {span.trace_id for span in spans} == {root.trace_id}
        assert (names.count(tool), sum("Chat" in name for name in names)) == (1, 2)
        labels = {(label(span, "user_id"), label(span, "conversation_id")) for span in spans}
        assert labels == {(user.id, user.conversation_id)}
