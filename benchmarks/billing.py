"""A scripted model on loopback that caches and bills as Anthropic's Messages API does.

Its ledger is its own: it shares no price, token count or cache rule with the product.
"""

import hashlib
import json
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
Play = Callable[[Json], tuple[str, list[Json]]]
"""From a request to the role that sent it, and the reply's content blocks."""

BYTES_PER_TOKEN = 3.7
"""Not the quote's 4, as a real tokenizer's would not be."""
USD_A_MILLION = {
    "input_tokens": 3.0,
    "cache_creation_input_tokens": 3.75,
    "cache_read_input_tokens": 0.3,
    "output_tokens": 15.0,
}
"""Claude Sonnet 4.5's list prices."""
SHORTEST_CACHED, KEPT_SECONDS, BLOCKS_LOOKED_BACK = 1024, 300, 20
LATENCY_SECONDS = 0.05


class BillingServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, play: Play) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.play = f"http://127.0.0.1:{self.server_port}/v1", play
        self.usd: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        self.tokens: Counter[str] = Counter()
        self._cache: dict[str, float] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, body: Json) -> Json:
        prefixes, now = list(_prefixes(body)), time.monotonic()
        marks = [
            n for n, (_, size, marked) in enumerate(prefixes) if marked and size >= SHORTEST_CACHED
        ]
        tried = {n for mark in marks for n in range(max(0, mark - BLOCKS_LOOKED_BACK), mark + 1)}
        hits = [n for n in tried if self._cache.get(prefixes[n][0], 0) > now]
        read = max((prefixes[n][1] for n in hits), default=0)
        stored = prefixes[marks[-1]][1] - read if marks else 0
        time.sleep(LATENCY_SECONDS)  # What this request stores is not there for those beside it.
        with self._lock:
            role, content = self.play(body)
            usage = {
                "input_tokens": prefixes[-1][1] - read - stored,
                "cache_creation_input_tokens": stored,
                "cache_read_input_tokens": read,
                "output_tokens": sum(map(_tokens, content)),
            }
            self._cache |= {prefixes[n][0]: now + KEPT_SECONDS for n in (*marks, *hits)}
            self.usd[role] += sum(USD_A_MILLION[kind] * n for kind, n in usage.items()) / 1e6
            self.calls[role] += 1
            self.tokens.update(usage)
        reason = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
        return {"model": body["model"], "content": content, "stop_reason": reason, "usage": usage}


def blocks_of(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _prefixes(body: Json) -> Iterator[tuple[str, int, bool]]:
    """After each block: the hash and tokens of all up to there, and whether it has a mark."""
    said = [block for message in body["messages"] for block in blocks_of(message["content"])]
    digest, size = hashlib.sha256(), 0
    for block in (*body.get("tools", ()), *blocks_of(body.get("system")), *said):
        plain = {name: value for name, value in block.items() if name != "cache_control"}
        digest.update(json.dumps(plain).encode())
        size += _tokens(plain)
        yield digest.hexdigest(), size, "cache_control" in block


def _tokens(block: Json) -> int:
    return math.ceil(len((block.get("text") or json.dumps(block)).encode()) / BYTES_PER_TOKEN)


class _Handler(BaseHTTPRequestHandler):
    server: BillingServer

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = json.dumps(self.server.answer(body)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments: Any) -> None:
        pass
