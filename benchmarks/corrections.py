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
That dock is shut on Mondays.
You never mentioned the surcharge.
Please don't round the weights.
No, the other warehouse.
It should have gone by courier.
I asked for the cheapest option.
Why is the address in capitals?
Too wordy.
Fine, but the reference number is missing.
We call it a bay here, not a dock.
You sent it before I confirmed.
The crate came back undelivered.
That's not the parcel I was asking about.
Glass always travels upright, you should know that.
Stop guessing and look it up.
Hm, that's the price without tax.
Keep the reply to one line.
You've muddled the two orders.
From now on copy in the depot.
Are you sure? The sign says south.
Half the labels are blank.
Ugh, north again.
I can't see a collection time anywhere.
Ask me first before cancelling anything.
This would send paint through the food hall.
Use the customer's order number instead.
Didn't we agree on the morning van?
The postcode's wrong.
You only did one of the three boxes.
Not north. South.
That made the driver wait two hours.
Could you be less formal?
It's meant to be signed for.
I don't need the history of the dock.
Heavy items go on the pallet lift.
Read my message again.""".splitlines()
OTHERS = """\
Thanks a lot.
Great, that's sorted then.
No, I think we're fine.
My bad, I meant the small crate.
What about a box of nails?
Please print two copies.
Where is that dock?
Excellent.
The driver says thanks.
Could you let the depot know?
Sorry, typo, it's crate 19.
I'll walk it over now.
Good to know.
That was easy.
Any idea when it will arrive?
No problem at all.
Book it.
Hang on, I read the label wrong. It's wood.
It went out on the noon van, all fine.
And a tin of varnish?
Cool, cheers
Do they take pallets too?
Nah, that'll do.
Add it to today's list.
Got it.
This is exactly what I was after.
Okay. Next, a sack of seeds.
Why is glass handled separately, out of interest?
No complaints from me.
I've changed my mind, hold it until Monday.
Bye for now.
Works for me.
Two more crates just came in.
Sure, go ahead.
You've been a great help.
Tell Sam it's on the way.""".splitlines()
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
