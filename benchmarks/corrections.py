"""Corrections in histories that the real Hermes writes.

    python benchmarks/corrections.py HERMES_PYTHON

Three histories of 24 uses: 12 corrected, some at a later turn, and 12 not. The wordings are
model-written and model-labelled, and the finder was not tuned on them. Hermes's model is scripted,
and never apologises, so only the person's words can tell.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.project import SKILL
from support.server import Request, Say, ScriptedServer

CORRECTIONS = """\
No, it needs the covered dock.
You've ignored the weight limit.
That address is out of date.
Please ask before booking the express service.
I said by noon.
Why on earth did you pick north?
The driver was turned away at the gate.
Don't abbreviate the dock names.
Thanks, though the quantity should be 12.
It's a drum, not a crate.
Much too long for a text message.
We never ship on Fridays.
That's wrong, it's liquid.
You put it on the wrong account.
Where's the tracking link?
Seeds belong in the cool store.
Nope. Try again.
I expected a time as well as a dock.
This label won't scan.
Always check the hazard list first.
Hm, you gave me two different answers.
Write the dock in capitals please.
Those directions are for the old site.
Still the wrong gate.
Did you actually read the manifest?
The fee you quoted doesn't match the invoice.
Not that one, the big dock.
In future, tell me before you change a booking.
It got smashed because you didn't mark it fragile.
Skip the pleasantries.
I never asked for insurance.
That won't work, the lift is broken.
You keep sending glass north.
The units should be metric.
Just the dock name, nothing else.
Actually it has to go by rail.""".splitlines()
OTHERS = """\
Thanks very much.
Brilliant.
No, that's fine.
Sorry, my fault, it's crate 5.
Next: a roll of carpet.
How heavy can a crate be?
Okay, book it.
The depot says that's perfect.
Could you text the driver?
No need to reply.
I've loaded it.
Just what I wanted, ta.
Good, and where do returns go?
Oops, wrong crate, ignore that.
Makes sense.
Can I collect it myself instead?
All done, thank you.
Now a crate of wine.
No further questions.
That saved me a trip.
Yes, that one.
What time is the last van?
Let me check with the depot first.
Nothing else for now.
I typed the wrong number, it's 41.
Super.
Please send me a summary at five.
Does the north dock have a ramp?
Right you are.
It's on the van now.
Cheers, speak tomorrow.
Nice work, no mistakes this time.
Same for the other three.
Actually, never mind.
Good answer.
Put the kettle on, we're finished.""".splitlines()
EACH = 12
CONFIG = """\
model: {provider: custom, base_url: "%s", default: agent, context_length: 131072}
memory: {nudge_interval: 0}
skills: {creation_nudge_interval: 0}
curator: {enabled: false}
security: {allow_lazy_installs: false, tirith_enabled: false}
model_catalog: {enabled: false}
tools: {tool_search: {enabled: "off"}}
agent: {environment_probe: false, verify_on_stop: false}
auxiliary: {title_generation: {enabled: false}}
"""
TALK = """
import json, sys
from hermes_state import SessionDB
from run_agent import AIAgent
url, talks = json.load(sys.stdin)
for messages in talks:
    agent = AIAgent(base_url=url, api_key="none", provider="custom", model="agent", platform="cli",
                    enabled_toolsets=["skills"], session_db=SessionDB(), quiet_mode=True,
                    skip_memory=True, skip_context_files=True, tool_delay=0)
    history = None
    for message in messages:
        history = agent.run_conversation(message, conversation_history=history)["messages"]
"""


def agent(request: Request) -> Say | str:
    is_first = not any(message["role"] == "tool" for message in request.body["messages"])
    return Say(calls=[("skill_view", {"name": "triage"})]) if is_first else "North."


def write_history(home: Path, python: str, talks: list[list[str]]) -> None:
    (skill := home / ".hermes/skills/triage").mkdir(parents=True)
    (skill / "SKILL.md").write_text(SKILL)
    with ScriptedServer() as server:
        server.models["agent"] = agent
        (home / ".hermes/config.yaml").write_text(CONFIG % server.url)
        (home / ".hermes/.env").touch()
        env = {"HOME": str(home), "PATH": os.defpath, "HERMES_DISABLE_LAZY_INSTALLS": "1"}
        given = json.dumps([server.url, talks]).encode()
        command = [python, "-B", "-c", TALK]
        subprocess.run(command, input=given, cwd=home, env=env, check=True, capture_output=True)


def mined(home: Path) -> set[str]:
    command = [sys.executable, "-m", "evolution", "cases", "mine", "--skill", "triage", "--json"]
    env = {"HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[1])}
    rows = json.loads(subprocess.run(command, cwd=home, env=env, capture_output=True).stdout)
    assert len(rows) == 2 * EACH
    return {row["correction"] for row in rows}


def main(python: str) -> None:
    for start in range(0, len(CORRECTIONS), EACH):
        corrections, others = CORRECTIONS[start : start + EACH], OTHERS[start : start + EACH]
        talks = [
            [f"glass in crate {number}", *["And the next one?"] * (number % 3 == 2), said]
            for number, said in enumerate(corrections + others)
        ]
        with tempfile.TemporaryDirectory() as folder:
            write_history(Path(folder), python, talks)
            found = mined(Path(folder))
        missed, false = set(corrections) - found, found - {*corrections, None}
        print(f"Found {EACH - len(missed)} of {EACH}, and {len(false)} false: {[*missed, *false]}")


if __name__ == "__main__":
    main(sys.argv[1])
