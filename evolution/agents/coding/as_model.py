"""A coding agent in a model's place, so that a subscription also judges and writes cases."""

from typing import TYPE_CHECKING, Any

from evolution.agents.coding.driver import Conversation, Driver
from evolution.domain.errors import CallError
from evolution.domain.rollout import Usage
from evolution.domain.settings import CODING_AGENTS, Settings
from evolution.models.llm import Answer, Endpoint, Model
from evolution.models.roles import Role
from evolution.models.terms import Terms
from evolution.session import Session
from evolution.system.folders import scratch_folder

if TYPE_CHECKING:
    from dspy.lm15 import Request, Response

_ALONE = "Use no tool. All that you need is below, and your reply is read by a program."


def stand_by(session: Session) -> None:
    """Offers the run's coding agent for the other roles, unless a flag names a model or server."""
    settings = session.settings
    is_agent, is_proposer = settings.agent in CODING_AGENTS, settings.proposer in CODING_AGENTS
    named = (
        settings.judge_model,
        not is_agent and settings.eval_model,
        not is_proposer and settings.optimizer_model,
        *(getattr(settings, f"{role}api_base") for role in ("", "eval_", "optimizer_", "judge_")),
    )
    if (is_agent or is_proposer) and not any(named):
        own: Role = "agent" if is_agent else "proposer"
        session.models.stand_by = lambda role: CodingModel(session, own, role)


class CodingModel(Model):
    """Each request is one turn, in an empty folder, with no skill installed."""

    def __init__(self, session: Session, own: Role, role: str) -> None:
        self._session, self._own = session, own
        self._driver = Driver(session, getattr(session.settings, own), own, billed_as=role)
        self.endpoint, self.role = Endpoint(self._driver.name), role
        self.terms, self.price = Terms(), None
        self._timeout = max(session.settings.timeout, Settings.timeout)

    def billed_as(self, role: str) -> Model:
        return CodingModel(self._session, self._own, role)

    def complete(self, request: "Request") -> "Response":
        from dspy import lm15

        parts = (part for message in request.messages for part in message.parts)
        texts = [_ALONE, request.system, *(getattr(part, "text", "") for part in parts)]
        prompt = "\n\n".join(str(text) for text in texts if text)
        with scratch_folder() as home, scratch_folder() as folder:
            outcome = self._driver.turn(Conversation(home), prompt, folder, self._timeout)
        if not outcome.text.strip():
            raise CallError(f"{self._driver.name} gave an empty reply")
        reply = lm15.Message.assistant(outcome.text)
        return lm15.Response(None, self.endpoint.model, reply, "stop", lm15.Usage())

    def answer_in(self, response: "Response", **_: Any) -> Answer:
        """The driver has billed it."""
        return Answer(response.text or "", (), False, Usage())
