"""The real Darwinian Evolver, as an outside process. It picks parents; we edit and score.

It is AGPL, so only the bridge in its own environment imports it. The two exchange lines of JSON.
"""

import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from evolution.domain.errors import InputError, RunError
from evolution.search import population, seams
from evolution.search.lab import Lab
from evolution.search.loop import Turn
from evolution.search.method import Method
from evolution.system import process
from evolution.text.lines import shorten

VARIABLE, BRIDGE = "EVOLUTION_DARWINIAN_VENV", "evolution_darwinian_bridge"
PROTOCOL = 1


def rollouts(lab: Lab) -> int:
    """Asked before anything is spent, so a missing engine shows here."""
    _python(os.environ.get(VARIABLE, ""))
    return population.rollouts(lab)


def search(lab: Lab) -> None:
    """A resumed run starts the engine again with the same seed, and its requests are free."""
    command = [_python(os.environ.get(VARIABLE, "")), "-I", "-m", BRIDGE]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryFile() as errors,
        process.started(command, env={}, stderr=errors, bufsize=0, **pipes) as engine,
    ):
        assert engine.stdin and engine.stdout
        server = _Server(lab)
        answer: Any = {"protocol": PROTOCOL, "seed": lab.settings.seed, "base": lab.base.id}
        while answer is not None:
            try:
                engine.stdin.write(json.dumps(answer).encode() + b"\n")
                request = json.loads(engine.stdout.readline())
            except (BrokenPipeError, ValueError):
                errors.seek(0)
                said = shorten(errors.read().decode(errors="replace"), 1500)
                raise RunError(f"Darwinian Evolver stopped early: {said}") from None
            answer = server.answer(request)


class _Server:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._turns, self._idle = lab, 0, 0

    def answer(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """None ends the search."""
        lab = self._lab
        if "evaluate" in request:
            score = population.val_score(lab, lab.history.candidate(request["evaluate"]))
            return None if score == 1 and lab.settings.objective == "score" else {"score": score}
        if lab.proposals.left <= 0 or self._idle > lab.settings.iterations:
            return None
        parent = lab.history.candidate(request["mutate"])
        evidence = seams.round_robin(Turn(lab, self._turns), parent)
        self._turns, self._idle = self._turns + 1, self._idle + 1 if evidence is None else 0
        if evidence is None:
            return {"child": None}
        log = "\n\n".join(f"{change}\n{outcome}" for change, outcome in request["log"])
        node = lab.propose(parent, evidence, guidance=log and f"Tried before:\n\n{log}").result()
        if node.candidate is None:
            return {"child": None}
        if node.number not in lab.history.outcomes:
            lab.history.settle(node, population.join(lab, node))
            lab.show_best(lab.history.head)
        change = population.shown_change(lab, parent, node.candidate)
        return {"child": node.candidate.id, "change": change}


@cache
def _python(venv: str) -> str:
    python = Path(venv).expanduser().absolute() / "bin" / "python"
    problem = f"{VARIABLE} is not set" if not venv else f"{python} does not exist"
    if venv and python.is_file():
        ask = [str(python), "-I", "-c", f"import {BRIDGE}"]
        done = process.run(ask, cwd=Path("/"), timeout=120, env={})
        if not done.status:
            return str(python)
        problem = done.tail().rpartition("\n")[2]
    raise InputError(
        f"darwinian-evolver cannot start: {problem}. Install Darwinian Evolver and this project's "
        f"darwinian-bridge/ folder into a venv of their own, and name it in {VARIABLE}. "
        "Or use --optimizer darwinian, which needs neither."
    )


METHOD = Method(
    name="darwinian-evolver",
    summary="The real Darwinian Evolver (AGPL), as an outside process in a venv of its own.",
    search=search,
    rollouts=rollouts,
    repairs=population.REPAIRS,
)
