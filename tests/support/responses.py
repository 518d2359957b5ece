"""A scripted server that also streams the Responses API, which Codex needs."""

import json

from support.server import Fail, Request, Say, ScriptedServer, _Handler


class ResponsesServer(ScriptedServer):
    """A script sees each request with `messages`, as if it were a chat completion."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _ResponsesHandler


class _ResponsesHandler(_Handler):
    def do_POST(self):
        if not self.path.endswith("/responses"):
            return super().do_POST()
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body["messages"] = [
            {"role": item.get("role", "tool"), "content": item.get("content", item.get("output"))}
            for item in body.pop("input")
            if "content" in item or "output" in item
        ]
        self.server.requests.append(request := Request(body, dict(self.headers)))
        say = self.server.models[request.model](request)
        if isinstance(say, Fail):
            return self._send(say.status, json.dumps({"error": {"message": say.message}}))
        say = Say(say) if isinstance(say, str) else say
        call_id = f"call_{len(self.server.requests)}"
        text = [{"type": "output_text", "text": say.content}]
        items = [
            {
                "type": "function_call",
                "call_id": call_id,
                "name": name,
                "arguments": json.dumps(given),
            }
            for name, given in say.calls
        ] or [{"type": "message", "role": "assistant", "content": text}]
        usage = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
        usage["input_tokens_details"] = {"cached_tokens": 400}
        events = [
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {"id": call_id, "usage": usage}},
        ]
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self._send(200, stream, {"Content-Type": "text/event-stream"})
