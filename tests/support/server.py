"""A scripted chat-completions server on loopback, which records every request."""

import json
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.session import Session

_APIS = ("/chat/completions", "/messages", "/responses")


@dataclass
class Request:
    body: dict
    headers: dict

    @property
    def model(self):
        return self.body["model"]

    @property
    def system(self):
        return self._text("system", "developer")

    @property
    def user(self):
        return self._text("user")

    @property
    def everything(self):
        return json.dumps(self.body, ensure_ascii=False)

    def _text(self, *roles):
        contents = [m["content"] for m in self.body["messages"] if m["role"] in roles]
        return "\n".join(
            c if isinstance(c, str) else "".join(p.get("text", "") for p in c) for c in contents
        )


@dataclass
class Say:
    """A reply other than plain text. `calls` holds (name, arguments) pairs."""

    content: str | None = None
    finish: str = "stop"
    calls: list = field(default_factory=list)


@dataclass
class Raw:
    """A whole reply, in whichever API was called."""

    body: dict


@dataclass
class Fail:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)


class ScriptedServer(ThreadingHTTPServer):
    """`models[name]` maps a Request to text, a Say or a Fail."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models, self.requests = {}, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        import sys

        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def to(self, model):
        return [request for request in self.requests if request.model == model]

    def flags(self, **models):
        """flags(eval="a", judge="b") names those models and this server."""
        named = [word for role, m in models.items() for word in (f"--{role}-model", f"openai/{m}")]
        return ["--api-base", self.url, *named]


@contextmanager
def session_for(server, **settings):
    """A run that leaves nothing behind, whose agent is the server's model named `agent`."""
    with ExitStack() as cleanup:
        usual = {"eval_model": "openai/agent", "api_base": server.url, "max_turns": 3}
        yield Session(Settings(**usual | settings), Progress(), None, cleanup)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith(_APIS) or body["model"] not in self.server.models:
            return self._send(404, json.dumps({"error": {"message": "no such model"}}))
        request = Request(body, dict(self.headers))
        self.server.requests.append(request)
        reply = self.server.models[request.model](request)
        if isinstance(reply, Fail):
            error = json.dumps({"error": {"message": reply.message}})
            return self._send(reply.status, error, reply.headers)
        if isinstance(reply, Raw):
            return self._send(200, json.dumps({"id": "reply", "model": request.model} | reply.body))
        return self._complete(request, Say(reply) if isinstance(reply, str) else reply)

    def _complete(self, request, say):
        message = {"role": "assistant", "content": say.content}
        if say.calls:
            message["tool_calls"] = [
                {
                    "index": index,
                    "id": f"call_{len(self.server.requests)}_{index}",
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(arguments)},
                }
                for index, (name, arguments) in enumerate(say.calls)
            ]
        read, written = len(request.everything) // 4, len(json.dumps(message)) // 4
        usage = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        }
        choice = {"index": 0, "finish_reason": "tool_calls" if say.calls else say.finish}
        common = {"id": "reply", "created": 0, "model": request.model}
        if not request.body.get("stream"):
            whole = {"object": "chat.completion", "choices": [choice | {"message": message}]}
            return self._send(200, json.dumps(common | whole | {"usage": usage}))
        common["object"] = "chat.completion.chunk"
        chunks = [
            common | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            common | {"choices": [choice | {"delta": {}}]},
            common | {"choices": [], "usage": usage},
        ]
        events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        return self._send(200, events, {"Content-Type": "text/event-stream"})

    def _send(self, status, text, headers=None):
        data = text.encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
