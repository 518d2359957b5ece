"""How much slower the local model answers once another program takes a core.

    python benchmarks/busy_core.py [RELEASE_CHECKOUT]

Each server starts with a thread for every core, as on an idle machine, and the other program starts
after it. With a checkout of the first release, its server is measured too. One thread, which never
waits for another, is the yardstick. A reply that takes over 20 seconds shows as inf.
Exits 1 if this checkout's takes over three times as long.
"""

import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from evolution.domain.progress import Progress
from evolution.models import llama_server, local_model

TARGET, REQUESTS, MOST_SECONDS = 3.0, 12, 20


@contextmanager
def running(*arguments: object, **env: str) -> Iterator["subprocess.Popen[str]"]:
    command, pipe = [sys.executable, "-P", *map(str, arguments)], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, env=os.environ | env
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def seconds_a_reply(address: str, requests_wanted: int = REQUESTS) -> float:
    started, made = time.monotonic(), 0
    while made < requests_wanted and time.monotonic() - started < MOST_SECONDS:
        asked = {"role": "user", "content": f"Question {made}: when is my pay day this month?"}
        body = {"messages": [asked], "max_tokens": 8, "ignore_eos": True, "temperature": 0}
        key = {"Authorization": "Bearer key"}
        url = f"{address}/v1/chat/completions"
        try:
            requests.post(url, json=body, headers=key, timeout=MOST_SECONDS).raise_for_status()
        except requests.Timeout:
            return math.inf
        made += 1
    return (time.monotonic() - started) / made


def measure(name: str, script: Path, threads: int) -> float:
    weights = local_model._weights(Progress())
    given = {"EVOLVE_SERVER_KEY": "key", "EVOLUTION_LOCAL_THREADS": str(threads)}
    with running(script, weights, **given) as server:
        address = next(line for line in server.stdout or () if line.startswith("http")).strip()
        seconds_a_reply(address, 1)
        alone = seconds_a_reply(address)
        with running("-c", "while True: pass"):
            beside = seconds_a_reply(address)
    print(f"{name} | {threads} | {alone:.2f} | {beside:.2f} | {os.getloadavg()[0]:.1f}", flush=True)
    return beside


if __name__ == "__main__":
    cores, ours = min(8, os.cpu_count() or 1), Path(llama_server.__file__)
    print("server | threads | seconds a reply | beside a busy program | load")
    for release in sys.argv[1:]:
        measure("first release", Path(release, "evolution/runtime/llama_server.py"), cores)
    ratio = measure("this checkout", ours, cores) / measure("this checkout", ours, 1)
    print(f"Beside a busy program, {ratio:.1f} times as long as one thread (target {TARGET:g}).")
    sys.exit(not ratio <= TARGET)
