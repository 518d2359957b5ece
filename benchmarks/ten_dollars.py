"""The mission's command under --max-cost 10: its plan, its real bill, and the cost that it reports.

    python benchmarks/ten_dollars.py HERMES_SOURCE HERMES_PYTHON [--release PYTHON] [--seed N]

The real Hermes runs its github-code-review skill. The model is scripted, and is billed as Claude
Sonnet 4.5. As the agent it makes one to three tool calls and writes a review, and overlooks half
the kinds of fault until the skill names them. As the proposer it names one every other time.
--release is the interpreter of an install of the first release, which then gets the same command.
Exits 1 if a target is missed.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from billing import BillingServer, Json, blocks_of

LIMIT_USD, PROPOSALS, GAIN = 10, 10, 0.25
MISSION = f"--skill github-code-review --iterations {PROPOSALS} --eval-source synthetic"
NOTICED = ["injection", "deadlock", "overflow", "traversal", "leak", "truncation"]
OVERLOOKED = ["timezone", "rounding", "pagination", "encoding", "idempotency", "ordering"]
WORDS = (
    "billing cache worker queue session token parser export import report search upload invoice "
    "profile webhook scheduler gateway mailer ledger catalog checkout refund audit backup metrics "
    "router schema client server branch patch module handler service adapter config index"
)


class Script:
    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)

    def __call__(self, body: Json) -> tuple[str, list[Json]]:
        system = "".join(block["text"] for block in blocks_of(body.get("system")))
        asked = "".join(b.get("text", "") for b in blocks_of(body["messages"][0]["content"]))
        if body.get("tools"):
            return "agent", [self._act(system, asked, len(body["messages"]) // 2)]
        if "You write test cases" in system:
            role, text = "writer", self._cases(asked)
        elif "You grade a revision" in system:
            role, text = "reviewer", '{"feedback": "The purpose is the same.", "score": 1}'
        elif "You grade" in system:
            role, text = "judge", self._mark(asked)
        else:
            role, text = "proposer", self._edit(asked)
        return role, [{"type": "text", "text": text}]

    def _words(self, count: int) -> str:
        return " ".join(self._rng.choices(WORDS.split(), k=count))

    def _act(self, system: str, asked: str, turn: int) -> Json:
        if turn == 0 or self._rng.random() < (3 - turn) / (4 - turn):
            call = {"id": f"toolu_{self._rng.getrandbits(48):x}", "name": "terminal"}
            command = f"seq -f '+ line %g of the change under review' {self._rng.randint(10, 50)}"
            return {"type": "tool_use", **call, "input": {"command": command}}
        fault = next(word for word in NOTICED + OVERLOOKED if word in asked)
        is_known = fault in NOTICED or f"Look for {fault}" in system
        found = f"Found {fault}." if self._rng.random() < (0.85 if is_known else 0.1) else "Fine."
        return {"type": "text", "text": f"{found} {self._words(self._rng.randint(80, 200))}"}

    def _cases(self, asked: str) -> str:
        cases = []
        for number in range(int(re.findall(r"Write (\d+) cases", asked)[-1])):
            fault = self._rng.choice(NOTICED + OVERLOOKED)
            case: Json = {"task_input": f"Review my change. {self._words(26)}. It touches {fault}."}
            if '"worlds"' in asked:
                case["files"] = {"notes.txt": self._words(50)}
            if '"worlds"' in asked and number % 2:
                case["assert"] = [{"type": "icontains", "value": f"Found {fault}"}]
            else:
                case["expected_behavior"] = f"Reports the {fault} fault. {self._words(24)}"
            cases.append(case)
        return json.dumps(cases)

    def _mark(self, asked: str) -> str:
        is_met = "Found " in asked.rpartition("Reply:")[2]
        marking: Json = {"feedback": self._words(20), "score": int(is_met)}
        points = [{"point": self._words(3), "evidence": self._words(8), "met": is_met}] * 3
        return json.dumps(marking | {"points": points})

    def _edit(self, asked: str) -> str:
        shown = re.findall(r"It touches (\w+)", asked)
        missed = [f for f in shown if f in OVERLOOKED and f"Look for {f}" not in asked]
        is_right = missed and self._rng.random() < 0.5
        line = f"Look for {missed[0]} faults." if is_right else f"Mind the {self._words(3)}."
        return f"{self._words(200)}\n\n<<<<<<< FIND\n=======\n- {line}\n>>>>>>> REPLACE"


@dataclass(frozen=True)
class Measured:
    quote_usd: float
    planned_proposals: int
    smallest_gain: float
    billed_usd: float
    reported_usd: float


def measure(python: str, given: argparse.Namespace, is_release: bool) -> Measured:
    with tempfile.TemporaryDirectory() as home, BillingServer(Script(given.seed)) as server:
        env = {"PATH": os.environ["PATH"], "HOME": home, "EVOLUTION_HOME": f"{home}/state"}
        env |= {} if is_release else {"PYTHONPATH": str(Path(__file__).parents[1])}
        command = [
            *(python, "-m", "evolution.skills.evolve_skill", *MISSION.split()),
            *("--hermes-repo", given.source, "--hermes-python", given.python),
            *("--eval-model", "anthropic/claude-sonnet-4-5", "--api-base", server.url),
            *("--max-cost", str(LIMIT_USD), "--seed", str(given.seed)),
        ]

        def run(*more: str) -> str:
            done = subprocess.run(
                [*command, *more], cwd=home, env=env, capture_output=True, text=True
            )
            if done.returncode:
                sys.exit(done.stdout + done.stderr)
            return done.stdout + done.stderr

        said = run("--dry-run")
        print(re.sub(r"Next: .*\n", "", said))
        quote = sum(map(float, re.findall(r"(?:Cost: |, about )\$(\d+\.\d+)", said)))
        proposals = int([0, *re.findall(r"room for about (\d+)", said)][-1])
        gain = int(re.findall(r"gain of about (\d+)", said)[-1]) / 100
        run("--out", f"{home}/run")
        result = json.loads(Path(home, "run/result.json").read_bytes())
        server.shutdown()
    usage, billed = result["usage"], server.usd.total()
    print(f"Verdict: {result['verdict']}, {result['reason']}. {result['summary']}")
    print(f"{usage['rollouts']} rollouts, {usage['proposals']} proposals; {dict(server.tokens)}")
    for role, usd in server.usd.items():
        print(f"  {role}: {server.calls[role]} calls, ${usd:.2f}")
    print(f"The agent's bill for a rollout: ${server.usd['agent'] / usage['rollouts']:.4f}")
    print(f"Quoted ${quote:.2f}, billed ${billed:.2f}, reported ${usage['cost_usd']:.2f}\n")
    return Measured(quote, proposals, gain, billed, usage["cost_usd"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=os.path.abspath)
    parser.add_argument("python", type=os.path.abspath)
    parser.add_argument("--release", type=os.path.abspath)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.release:
        print("# The first release\n")
        measure(given.release, given, is_release=True)
    print("# This checkout\n")
    now = measure(sys.executable, given, is_release=False)
    targets = {
        f"{PROPOSALS} proposals are planned": now.planned_proposals == PROPOSALS,
        f"for ${LIMIT_USD} or less": max(now.quote_usd, now.billed_usd) <= LIMIT_USD,
        f"and can prove {100 * GAIN:.0f} points": now.smallest_gain <= GAIN,
        "the bill is within 25% of the quote": abs(now.billed_usd / now.quote_usd - 1) <= 0.25,
        "the report is within 5% of the bill": abs(now.reported_usd / now.billed_usd - 1) <= 0.05,
    }
    for target, is_met in targets.items():
        print(f"{'met   ' if is_met else 'MISSED'} {target}")
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
