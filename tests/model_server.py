"""A model that follows a script, on loopback, in the shapes of three real APIs.

    with ModelServer([Reply(calls=[Call("shell", {"cmd": "ls"})]), Reply(status=429), "Done."]) as server:
        openai.OpenAI(base_url=f"{server.url}/v1", api_key="dummy")
        anthropic.Anthropic(base_url=server.url, api_key="dummy")

A script is a list of replies, or a function from a `Request` to a reply. A reply is a `Reply`, or bare prose.
"""

import itertools
import json
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.model_apis import APIS, Item


@dataclass
class Call:
    """A tool call. Arguments given as text are sent as they are, where the API carries them as text."""

    name: str
    arguments: dict | str = field(default_factory=dict)


@dataclass
class Reply:
    """With a `status` other than 200, `text` is the error's message. `raw` replaces the whole body."""

    text: str = ""
    calls: Sequence[Call] = ()
    input_tokens: int | None = None  # by default, `_input_tokens`; it includes `cached_tokens`
    cached_tokens: int = 0
    output_tokens: int = 10
    status: int = 200
    refusal: bool = False
    cut_off: bool = False
    delay_seconds: float = 0
    raw: bytes | dict | list | None = None
    content_type: str = "application/json"


@dataclass
class Request:
    """`api` is "chat", "responses" or "messages". `items` is the conversation, in the same form for all three."""

    api: str
    body: dict
    headers: dict
    items: list[Item]
    tools: list[str]
    schema: dict | None

    @property
    def prompt(self):
        """The last words in the user's role."""
        return next((item.text for item in reversed(self.items) if item.kind == "user"), "")

    @property
    def turn(self):
        """What has happened since those words."""
        return list(itertools.takewhile(lambda item: item.kind != "user", reversed(self.items)))[::-1]

    @property
    def called(self):
        """The names of the tools called since those words."""
        return [item.name for item in self.turn if item.kind == "call"]


class ModelServer:
    """`requests` holds every request, and `refused` why any of them got a 400 that the script did not ask for.

    An exception in the script, such as a failed assertion, is raised when the `with` block ends.
    """

    def __init__(self, script):
        self.requests = []
        self.refused = []
        self._script = script if callable(script) else deque(script)
        self._errors = []
        self._numbers = itertools.count(1)
        self._closing = threading.Event()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *raised):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self._errors:
            raise self._errors[0]

    @property
    def env(self):
        """The variables that point both SDKs here."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "dummy",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy",
        }

    def answer(self, api, body, headers):
        """The status, content type and body of the response."""
        request = Request(api.name, body, headers, list(api.items(body)), api.tools(body), api.schema(body))
        self.requests.append(request)
        reply = self._reply_to(request)
        self._closing.wait(reply.delay_seconds)
        if reply.raw is not None:
            return reply.status, reply.content_type, reply.raw if isinstance(reply.raw, bytes) else _encode(reply.raw)
        if reply.status != 200:
            return reply.status, reply.content_type, _encode(api.error(reply.status, reply.text or "Scripted error."))
        if reply.input_tokens is None:
            reply = replace(reply, input_tokens=_input_tokens(request))
        whole = api.response(reply, body.get("model"), next(self._numbers))
        if not body.get("stream"):
            return 200, reply.content_type, _encode(whole)
        return 200, "text/event-stream", b"".join(map(_event, api.stream(whole)))

    def _reply_to(self, request):
        problem = _unpaired(request.items)
        if not problem and not callable(self._script) and not self._script:
            problem = f"The script has no reply to request {len(self.requests)}."
        if problem:
            self.refused.append(problem)
            return Reply(problem, status=400)
        try:
            reply = self._script(request) if callable(self._script) else self._script.popleft()
        except Exception as error:
            self._errors.append(error)
            return Reply(f"The script raised {error!r}", status=400)
        return Reply(reply) if isinstance(reply, str) else reply


def obliging(request):
    """A cooperative model, for any request: it accepts, compresses, proposes complete, or says a sentence."""
    asked = (request.schema or {}).get("properties", {})
    if "accepted" in asked:
        return json.dumps({"reason": "The evidence shows that the objective is met.", "accepted": True} | _met(request))
    if "answer" in asked:
        return json.dumps({"reason": "The evidence shows the blocker.", "answer": "blocked"})
    if "claims" in asked:
        newest = json.loads(next(item.text for item in request.items if item.kind == "user"))["evidence"][-1]
        claim = {"proofKind": newest["proofKind"], "sourceRefs": [newest["ref"]], "text": "The work went on."}
        return json.dumps({"claims": [claim]})
    if "update_goal" in request.tools and "update_goal" not in request.called:
        return Reply("Here is the work.", [Call("update_goal", {"status": "complete", "reason": "The work is done."})])
    return "That is done."


def _met(request):
    """The findings, if any are asked for, that the newest record meets every criterion."""
    if "findings" not in request.schema["properties"]:
        return {}
    data = json.loads(next(item.text for item in request.items if item.kind == "user"))
    reason = f"{data['evidence'][-1]['ref']} shows it."
    return {"findings": [{"name": name, "reason": reason, "met": True} for name in data["criteria"]]}


def _input_tokens(request):
    """A round 100, unless goalkit would take so few for a sign that a long question to a model was cut."""
    size_bytes = sum(len(item.text.encode()) for item in request.items)
    return 100 if request.tools or size_bytes < 8_192 else size_bytes // 4


def _unpaired(items):
    """Each run of calls must be answered, once each, before anyone speaks again."""
    waiting, answering = set(), False
    for item in items:
        if item.kind == "result":
            if item.id not in waiting:
                return f"The tool result {item.id} answers no call before it."
            waiting.remove(item.id)
        elif waiting and (answering or item.kind in ("user", "system")):
            break
        elif item.kind == "call":
            waiting.add(item.id)
        answering = item.kind == "result"
    return f"The tool calls {sorted(waiting)} have no results right after them." if waiting else None


def _encode(value):
    return json.dumps(value).encode()


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n".encode()
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    # HTTP/1.0, the default, closes each connection, so a client may outlive its event loop.
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if api := APIS.get(self.path.partition("?")[0]):
            headers = {name.lower(): value for name, value in self.headers.items()}
            status, content_type, payload = self.server.model.answer(api, json.loads(body), headers)
        else:
            status, content_type, payload = 404, "application/json", _encode({"error": {"message": "Not found."}})
        with suppress(ConnectionError):  # a client that timed out or was cancelled has gone
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(payload)))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *arguments):
        pass
