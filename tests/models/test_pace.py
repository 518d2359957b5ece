"""Concurrency follows the rate limits that it meets."""

import threading
import time

from support.bench import Bench, follow_rules
from support.project import RULES, cases

from evolution.domain.errors import RateLimitError
from evolution.models.pace import Pace


def test_one_burst_halves_the_limit_once_and_calm_restores_it():
    pace, started = Pace(16), time.monotonic()
    for _ in range(10):
        pace.was_limited(started, 0)
    assert pace.limit == 8
    for _ in range(1000):
        pace.went_well()
    assert pace.limit == 16


def test_a_run_settles_under_a_servers_limit():
    room, refused = threading.Semaphore(2), []

    def agent(text, request):
        if not room.acquire(blocking=False):
            refused.append(request)
            raise RateLimitError("too many at once", retry_after=0)
        time.sleep(0.005)
        room.release()
        return follow_rules(text, request)

    bench = Bench(agent, lambda text, _: text + RULES, rows=cases(8, 40, 60))
    run = bench.run(workers=16, iterations=1)

    assert (run.verdict.name, run.evaluator.errors) == ("improved", 0)
    assert 0 < len(refused) < len(bench.calls) / 3
