"""A whole search in this process, with plain functions as the agent and the proposer."""

import re
import threading
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from evolution.domain.candidate import Candidate, Origin
from evolution.domain.case import Case
from evolution.domain.progress import Progress
from evolution.domain.rollout import Reply
from evolution.domain.settings import Settings
from evolution.flow.on_cases import Setup, search_job
from evolution.run import decide
from evolution.search.brief import Proposal
from evolution.session import Session
from evolution.skills.target import BODY, SkillTarget
from support.project import DOCKS, cases

START = "# Steps\n\nAnswer with the dock's name.\n"


def rule(topic):
    return f"{topic} goes to {DOCKS[topic]}\n"


def follow_rules(text, request):
    found = re.findall(rf"^{request.split()[0]} goes to (\w+)", text, re.MULTILINE)
    return found[-1] if found else "unknown"


def failed_topics(brief):
    return [e.case.task_input.split()[0] for e in brief.evidence if not e.rollout.passed]


def one_rule(text, brief):
    return text + rule(failed_topics(brief)[0])


def body(candidate):
    return candidate.files["SKILL.md"].decode()


@dataclass
class Bench:
    """`agent(text, request)` gives a reply, and `edit(text, brief)` a new text."""

    agent: object = follow_rules
    edit: object = one_rule
    text: str = START
    rows: list = field(default_factory=cases)
    out: Path | None = None
    calls: list = field(default_factory=list)
    briefs: list = field(default_factory=list)

    def run(self, **settings):
        """The run's findings, its search's lab and method, and its finalist's `text`."""
        target = SkillTarget("triage", Origin(Path()), Candidate({"SKILL.md": self.text.encode()}))
        lock = threading.Lock()

        def agent(task, candidate, folder):
            with lock:
                self.calls.append((body(candidate), task.text))
            return Reply(self.agent(body(candidate), task.text))

        def proposer(brief):
            self.briefs.append(brief)
            text = self.edit(body(brief.parent), brief)
            return Proposal(target.with_parts(brief.parent, {BODY: text}))

        agent.name, proposer.name, proposer.batch_size = "function", "function", 6
        listed = [Case(id=f"case-{n}", **row) for n, row in enumerate(self.rows)]
        setup = Setup(target=target, cases=listed, agent=agent, proposer=proposer)
        with ExitStack() as cleanup:
            settings = Settings(**{"optimizer": "race", "repeats": 1} | settings)
            session = Session(settings, Progress(), self.out, cleanup)
            try:
                job = search_job(session, setup)
                findings = decide(job, session.journal)
            finally:
                session.workers.shutdown(cancel_futures=True)
        return SimpleNamespace(
            findings=findings,
            verdict=findings.verdict,
            text=body(findings.best),
            lab=job.search.lab,
            method=job.search.method,
            evaluator=job.evaluator,
            base=target.base,
        )
