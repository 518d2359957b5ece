"""Import Hermes once, then fork a process for each rollout, and stand in for its model.

The run talks to this process in JSON lines. It sends a job, and gets a `request` for each model
call, which it answers with a completion, or with null to stop. The last line is the `outcome`.
This process never starts a thread, so that it is safe to fork.
"""

import contextlib
import ctypes
import gc
import inspect
import json
import os
import secrets
import select
import signal
import sys
import tempfile
import traceback
from http.server import BaseHTTPRequestHandler
from importlib import import_module
from pathlib import Path
from socketserver import TCPServer
from typing import Any

QUIET = {
    "memory": {"nudge_interval": 0},
    "skills": {"creation_nudge_interval": 0},
    "curator": {"enabled": False},
    "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    "lsp": {"enabled": False},
    "model_catalog": {"enabled": False},
    "tools": {"tool_search": {"enabled": "off"}},
    "agent": {"environment_probe": False, "verify_on_stop": False},
    "auxiliary": {"title_generation": {"enabled": False}},
}
"""No self-editing, lazy installs or outside look-ups."""

# What Hermes would otherwise import anew in every rollout. A name that it lacks costs only time.
_LATE_IMPORTS = """agent.agent_init agent.conversation_loop agent.skill_commands
agent.agent_runtime_helpers agent.anthropic_adapter agent.chat_completion_helpers
agent.system_prompt hermes_cli.models openai.resources.chat httpcore unittest.mock"""
_SET_CHILD_SUBREAPER = 36


class Worker(TCPServer):
    def __init__(self, model: str) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.model, self.key = model, secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.stopped = False
        self.orders, self.reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # Hermes prints even when told to be quiet.

    def send(self, **message: Any) -> None:
        print(json.dumps(message), file=self.reports, flush=True)

    def receive(self) -> Any:
        return json.loads(self.orders.readline() or "null")

    def configure(self) -> None:
        home = Path(os.environ["HERMES_HOME"])
        home.mkdir(parents=True, exist_ok=True)
        model = {"provider": "custom", "base_url": self.url, "default": self.model}
        config = QUIET | {"model": model | {"context_length": 131_072}}
        (home / "config.yaml").write_text(json.dumps(config), encoding="utf-8")
        (home / ".env").touch()

    def roll_out(self, job: dict[str, Any]) -> dict[str, Any]:
        self.configure()
        self.stopped, self.key = False, secrets.token_hex(16)
        ended, alive = os.pipe()
        with tempfile.TemporaryFile("w+") as outcome:
            child = os.fork()
            if not child:
                try:
                    for held in (self.orders, self.reports, self.socket):
                        held.close()
                    json.dump(self.attempt(job), outcome)
                    outcome.flush()
                    os.write(alive, b".")
                    signal.pause()  # While it lives, what it started can still be traced to it.
                finally:
                    os._exit(1)
            os.close(alive)
            self.relay_until(ended)
            end_descendants(child)
            os.close(ended)
            outcome.seek(0)
            died = {} if self.stopped else {"error": "its process died"}
            return dict(json.loads(outcome.read() or "{}") or died)

    def relay_until(self, ended: int) -> None:
        while not self.stopped:
            ready = select.select([self.fileno(), self.orders.fileno(), ended], [], [])[0]
            if ended in ready:
                return
            if self.orders.fileno() in ready:
                self.receive()
                self.stopped = True
            else:
                self.handle_request()

    def attempt(self, job: dict[str, Any]) -> dict[str, Any]:
        try:
            return self.converse(job)
        except Exception:  # noqa: BLE001 - reported to the run
            return {"error": traceback.format_exc(-3, chain=False)}

    def converse(self, job: dict[str, Any]) -> dict[str, Any]:
        toolsets, preloaded = job["toolsets"], None
        if unknown := [n for n in toolsets if not import_module("toolsets").validate_toolset(n)]:
            return {"refused": f"it has no toolset named {unknown[0]!r}. Check --toolsets"}
        if job["preload"]:
            load = import_module("agent.skill_commands").build_preloaded_skills_prompt
            preloaded, _, missing = load([job["preload"]])
            if missing:
                said = json.loads(import_module("tools.skills_tool").skill_view(job["preload"]))
                return {"refused": f"it cannot load the skill: {said.get('error')}"}
        wanted = {
            "base_url": self.url,
            "api_key": self.key,
            "provider": "custom",
            "api_mode": "chat_completions",
            "model": self.model,
            "platform": job["platform"],
            "enabled_toolsets": toolsets,
            "max_iterations": job["max_turns"],
            "ephemeral_system_prompt": preloaded,
            "tool_delay": 0,
            "quiet_mode": True,
            "skip_memory": "memory" not in toolsets,
            "skip_context_files": True,
            "skip_background_review": True,
            "load_soul_identity": job["soul"],
        }
        if "session_search" in toolsets:
            wanted["session_db"] = import_module("hermes_state").SessionDB()
        make = import_module("run_agent").AIAgent
        known = inspect.signature(make).parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in known.values())
        agent = make(**{k: v for k, v in wanted.items() if k in known or takes_any})
        earlier = {"conversation_history": job["history"]} if job["history"] else {}
        result = agent.run_conversation(job["task"], **earlier)
        if result.get("failed"):
            return {"error": str(result.get("error") or result.get("final_response"))}
        return {"reply": result.get("final_response") or ""}


class Relay(BaseHTTPRequestHandler):
    server: Worker
    timeout = 30

    def do_GET(self) -> None:
        self.answer(404, "{}")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        is_hermes = self.headers["Authorization"] == f"Bearer {self.server.key}"
        if not (is_hermes and self.path.endswith("/chat/completions")):
            return self.answer(404, "{}")
        request = json.loads(body)
        self.server.send(request=request)
        completion = self.server.receive()
        if completion is None:
            self.server.stopped = True
        elif request.get("stream"):
            self.answer(200, as_events(completion), "text/event-stream")
        else:
            self.answer(200, json.dumps(completion))
        return None

    def answer(self, status: int, text: str, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def as_events(completion: dict[str, Any]) -> str:
    choice = completion["choices"][0]
    common = completion | {"object": "chat.completion.chunk", "usage": None}
    chunks = [
        common | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
        common | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        common | {"choices": [], "usage": completion["usage"]},
    ]
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def end_descendants(child: int) -> None:
    """Hermes gives each command a session of its own, so no process group holds them all."""
    psutil = import_module("psutil")
    os.kill(child, signal.SIGSTOP)
    while left := psutil.Process().children(recursive=True):
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
        with contextlib.suppress(ChildProcessError):
            os.wait()


def main(model: str) -> None:
    worker = Worker(model)
    if sys.platform == "linux":  # Orphans become our children, and so can be ended.
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    worker.configure()
    import_module("run_agent")
    import_module("psutil")  # Its lack would otherwise show only after a rollout was paid for.
    for name in _LATE_IMPORTS.split():
        with contextlib.suppress(ImportError):
            import_module(name)
    gc.freeze()  # Or each child's first collection would copy every page.
    worker.send(ready=True)
    for line in worker.orders:
        if job := json.loads(line):  # A stop may cross with the end of its rollout.
            worker.send(outcome=worker.roll_out(job))
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
