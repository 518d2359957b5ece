"""Corrections in histories that the real Hermes writes.

    python benchmarks/corrections.py HERMES_PYTHON

Five histories of 24 uses: 12 corrected, some at a later turn, and 12 not. The wordings are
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
No, mirrors travel upright.
You've given me the loading time, I need the arrival.
That phone number is disconnected.
Please don't merge orders from different buyers.
I asked for a quote, not a booking.
Why have you changed the recipient?
The forklift can't reach that shelf.
Use the customer's own reference.
Thanks, but it's going to Perth in Scotland.
That's the price per box.
Too much jargon for a new driver.
We always photograph a load first.
wrong customer
You missed the note about the stairs.
Where did the insurance line go?
Tyres go in the yard.
Nope, that's the same answer as before.
I expected a cost with each option.
The volume doesn't match the dimensions.
Don't ever give out the alarm code.
Hm, the ferry doesn't sail in winter.
Keep the reply to one line.
Those are the weekday hours.
Still too heavy for that van.
Are you sure about that postcode?
The manifest has the same crate on it twice.
Not the buyer, the seller.
Next time ask which site I mean.
We got fined because you left off the permit.
Lose the smiley faces.
Nobody asked you to reschedule.
That box is far too big.
You keep addressing me as sir.
Dates should have the day first.
Bit long-winded.
Actually, it's collected, not delivered.
That isn't our account number.
You paid it without my approval.
Stop suggesting air freight.
It puts the heavy crates on top.
I told you the gate shuts at five.
Could you stop repeating my question?
The directions end at a locked gate.
This is the form for exports.
Almost, but the bay is 4B.
You should have checked the height limit.
Argh, now the address is gone.
Fuel never goes in the van.
You've only counted the full pallets.
I can't make sense of this.
Wait, that's a residential street.
Change it back.
Your estimate was out by a day.
The driver got lost following these.
From now on, put the weight in the subject.
That's for the wrong week.
I said the small trailer.
You're ignoring the deadline.
Plain text, please.
The customer never got the message you sent.""".splitlines()
OTHERS = """\
Much obliged.
Grand.
No, I'm good.
My bad, it's going to Leeds.
Next job: a piano.
How many fit on a pallet?
OK, lock it in.
The buyer loved the packaging.
Can you forward that to accounts?
No stress if it's late.
I've printed it.
That's exactly it.
Thanks. And for the paint?
Oops, that was meant for my wife.
Noted, thanks.
Would a trailer be cheaper?
That's me done.
Now a tank of goldfish.
Nah, we're fine.
You've saved me an hour.
Yes, do that.
Which gate opens first?
I'll pass it on.
Good stuff.
Sorry, typo, I meant bay 3.
Marvellous.
Please add two more boxes.
Do I need a permit for that?
Understood.
The courier collected it at ten.
Speak later.
Not too shabby.
Ditto for the second lorry.
Actually, hold off, the buyer is calling.
The office approved the cost.
Move on to the returns.
A second shipment arrives on Thursday.
Why is rail cheaper?
I had no idea, thanks.
Ah, I get it now.
Book a return trip too.
It reached Dover this morning.
Give me a minute.
Lovely, no surprises.
I forgot, there's also a ladder.
That helps a lot.
Tell the yard to expect it.
We're closed on Monday, by the way.
Here are tomorrow's orders.
Off to load it.
No complaints here.
The new driver is starting today.
What does the fee cover?
Let's do the cheaper one.
I don't have the weight yet.
On second thoughts, send it next week.
They signed for it.
Anything else I should know?
Top job.
Ping me if it's delayed.""".splitlines()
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
