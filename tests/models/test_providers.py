"""What is sent to each kind of server, and what is made of its replies, errors and bills."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from dspy.lm15 import FunctionTool, Message, Request
from support.server import Fail, Raw, session_for

from evolution.cli.commands.examine import examine
from evolution.domain.errors import (
    BudgetSpent,
    CallError,
    CutOffError,
    InputError,
    RateLimitError,
    RunError,
    ServerError,
)
from evolution.domain.progress import Progress
from evolution.domain.rollout import Usage
from evolution.domain.settings import Settings
from evolution.models import providers
from evolution.models.budget import Budget
from evolution.models.llm import Endpoint

LONG = "Sort the parcels by dock. " * 400
SCHEMA = {"type": "object", "properties": {}}
TOOLS = (FunctionTool("look", "Look.", SCHEMA),)


def chat(content="south", finish="stop", usage=None, **message):
    choice = {
        "message": {"role": "assistant", "content": content} | message,
        "finish_reason": finish,
    }
    usage = {"prompt_tokens": 10_000, "completion_tokens": 100} | (usage or {})
    return Raw({"choices": [choice], "usage": usage})


def call_of(name, **more):
    return {"id": "c1", "type": "function", "function": {"name": name, "arguments": "{}"}} | more


@pytest.fixture
def asking(server, request):
    """A session whose agent is `model`, which the server plays with `reply`."""

    def opened(reply, model="openai/agent", **settings):
        server.models[model.partition("/")[2]] = reply if callable(reply) else lambda _: reply
        manager = session_for(server, eval_model=model, **settings)
        request.addfinalizer(lambda: manager.__exit__(None, None, None))
        session = manager.__enter__()
        return session, session.models["agent"]

    return opened


def test_anthropic_is_asked_to_cache_and_each_kind_of_token_has_its_price(server, asking):
    usage = {
        "input_tokens": 100,
        "cache_read_input_tokens": 9000,
        "cache_creation_input_tokens": 900,
        "output_tokens": 100,
    }
    reply = {"content": [{"type": "text", "text": "south"}], "stop_reason": "end_turn"}
    _, model = asking(Raw(reply | {"usage": usage}), "anthropic/claude-sonnet-4-5")

    used = model.ask("Where?", system=LONG, tools=TOOLS).usage

    body = server.requests[0].body
    assert body["system"][0]["cache_control"] and body["messages"][0]["content"][0]["cache_control"]
    assert (used.input_tokens, used.cached_tokens, used.cache_write_tokens) == (10_000, 9000, 900)
    assert used.cost_usd == pytest.approx((100 * 3 + 9000 * 0.3 + 900 * 3.75 + 100 * 15) / 1e6)


def test_cache_counts_are_read_where_gateways_put_them_or_leave_them_out(asking):
    bare = {"content": [{"type": "text", "text": "south"}]}
    bare["usage"] = {"input_tokens": 1000, "output_tokens": 100}
    _, direct = asking(Raw(bare), "anthropic/claude-sonnet-4-5")
    reply = chat(usage={"cache_creation_input_tokens": 8000})
    _, behind = asking(reply, "openai/my-claude", price=("my-claude=4,0",))

    assert direct.ask("Where?").usage.cost_usd == pytest.approx(0.0045)
    assert behind.ask("Where?").usage.cost_usd == pytest.approx((2000 * 4 + 8000 * 5) / 1e6)


def test_claude_behind_a_gateway_is_marked_too_and_a_stated_cost_is_the_cost(server, asking):
    name = "openrouter/anthropic/claude-sonnet-4.5"
    _, model = asking(chat(usage={"cost": 0.0123}), name, max_cost=1.0)

    assert model.ask("Where?", system=LONG).usage.cost_usd == 0.0123
    assert server.requests[0].body["messages"][0]["content"][0]["cache_control"]


def test_a_given_price_bills_cached_tokens_and_the_effort_is_sent(server, asking):
    details = {
        "prompt_tokens_details": {"cached_tokens": 9000},
        "completion_tokens_details": {"reasoning_tokens": 60},
    }
    given = {"price": ("openai/agent=2,10,0.5",), "reasoning_effort": "low", "max_cost": 1.0}
    session, model = asking(chat(usage=details), **given)

    used = model.ask("Where?").usage
    session.models["judge"].ask("Well?")

    assert used.cost_usd == pytest.approx((1000 * 2 + 9000 * 0.5 + 100 * 10) / 1e6)
    assert used.reasoning_tokens == 60
    assert [r.body.get("reasoning_effort") for r in server.requests] == ["low", None]
    assert server.requests[0].body["max_tokens"] == 4096  # The only limit that Ollama obeys.


@pytest.mark.parametrize("price", ["m", "m=1", "=1,2", "m=1,2,3,4", "m=a,b", "m=-1,2", "m=nan,1"])
def test_a_price_that_cannot_be_read_is_refused(price):
    with pytest.raises(InputError, match="MODEL=IN,OUT"):
        Settings(price=(price,))


def test_openai_stores_nothing_and_leaves_optional_parameters_optional(server, asking, monkeypatch):
    said = {"type": "message", "content": [{"type": "output_text", "text": "south"}]}
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-this-test")
    reply = Raw({"status": "completed", "output": [said]})
    _, model = asking(reply, "openai/gpt-6-luna", api_base=None)
    model._server.address = server.url  # Given as a flag, it would get chat completions.

    assert model.ask("Where?", system=LONG, tools=TOOLS).text == "south"

    [sent] = server.requests
    assert (sent.body["store"], sent.body["tools"][0]["strict"]) == (False, False)
    assert sent.body["prompt_cache_key"] and "prompt_cache_breakpoint" in sent.everything


def test_the_first_request_with_a_new_text_goes_alone(asking):
    under_way, company = [], []

    def reply(request):
        under_way.append(request)
        time.sleep(0.1)
        company.append(len(under_way))
        return "south"

    _, model = asking(reply, "openai/gpt-6-luna")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: model.ask(str(n), system=LONG), range(4)))

    assert company[0] == 1 and len(company) == 4


def test_tool_names_are_made_legal_and_reasoning_goes_back(server, asking):
    names = ["docks.book", "docks/book", "docks_book", "9" + "x" * 80, "9" + "x" * 81]
    thoughts = {"reasoning_content": "Hm.", "reasoning_details": [{"data": "sealed"}]}

    def reply(request):
        offered = [tool["function"]["name"] for tool in request.body["tools"]]
        assert len(set(offered)) == 5 and all(n.isidentifier() and len(n) <= 64 for n in offered)
        return chat(None, tool_calls=[call_of(offered[1], extra_content={"sig": 1})], **thoughts)

    _, model = asking(reply)
    tools, asked = (
        tuple(FunctionTool(name, "A tool.", SCHEMA) for name in names),
        Message.user("Go"),
    )
    [call] = model.complete(Request("openai/agent", [asked], tools=tools)).tool_calls
    later = [asked, Message.assistant([call]), Message.tool(call.id, "Done.")]
    model.complete(Request("openai/agent", later, tools=tools))

    assert call.name == "docks/book"
    turn = server.requests[1].body["messages"][1]
    assert turn.items() >= thoughts.items() and turn["tool_calls"][0]["extra_content"] == {"sig": 1}
    assert "/" not in turn["tool_calls"][0]["function"]["name"]


@pytest.mark.parametrize(
    "reply",
    [
        *(chat("the so", why) for why in ("error", "length", "insufficient_system_resource")),
        chat("the so", "content_filter"),
        chat(None, "length", tool_calls=[call_of("look")]),
    ],
)
def test_an_unfinished_reply_is_an_error_and_is_paid_for(asking, reply):
    session, model = asking(reply)
    with pytest.raises(CallError, match=r"broken off|cut off"):
        model.ask("Where?")
    assert session.budget.usage["agent"].output_tokens == 100


@pytest.mark.parametrize(
    ("more", "kind"),
    [
        ({"error": {"code": 429, "message": "Slow down"}}, RateLimitError),
        ({"native_finish_reason": "MAX_TOKENS"}, CutOffError),
    ],
)
def test_a_gateway_may_tell_the_cause_beside_its_own_reason(asking, more, kind):
    reply = chat("the so")
    reply.body["choices"][0] |= more
    with pytest.raises(kind):
        asking(reply)[1].ask("Where?")


def test_a_model_that_runs_out_of_room_to_think_gets_more_and_keeps_it(server, asking):
    needs = [12_000]
    thinking = chat("", "length", reasoning_content="Still weighing it up")
    _, model = asking(lambda r: "south" if r.body["max_tokens"] >= needs[0] else thinking)

    assert [model.ask("Where?").text for _ in range(2)] == ["south", "south"]
    needs[0] = 10**6
    with pytest.raises(CutOffError) as raised:
        model.ask("Where?")

    assert [r.body["max_tokens"] for r in server.requests] == [4096, *[16_384] * 3, 65_536]
    assert not raised.value.may_pass


@pytest.mark.parametrize(
    ("reply", "kind", "cost"),
    [
        (Fail(429, "This would exceed your limit of input tokens per minute"), RateLimitError, 0),
        (Fail(529, "Overloaded"), RateLimitError, 0),
        (Fail(403, "Your input was flagged by moderation"), CallError, 0),
        (Fail(403, "Forbidden"), RunError, 0),
        (Fail(400, "Your credit balance is too low"), RunError, 0),
        (Fail(500), ServerError, 0),
        (Fail(504), ServerError, None),
    ],
)
def test_an_error_has_its_meaning_and_its_cost(asking, reply, kind, cost):
    session, model = asking(reply, "anthropic/claude-sonnet-4-5")
    with pytest.raises(kind) as raised:
        model.ask("Where?")
    assert type(raised.value) is kind
    assert session.budget.usage["agent"].cost_usd == cost
    assert (session.budget.spent_usd > 0) == (cost is None)


def test_a_server_that_reports_no_tokens_does_not_lift_the_limit(server, asking):
    nothing = {"prompt_tokens": 0, "completion_tokens": 0, "cost": 0}
    session, model = asking(chat(usage=nothing), price=("agent=1,100",), max_cost=1.0)
    with pytest.raises(BudgetSpent):
        for _ in range(3):
            model.ask("Where?")
    assert len(server.requests) == 2 and session.budget.usage["agent"].cost_usd is None


@pytest.mark.parametrize("worst_usd", [0.0, 0.001])
def test_calls_that_cost_more_than_foreseen_keep_to_the_limit(server, worst_usd):
    def spend(budget):
        with suppress(BudgetSpent), budget.rollout(), budget.call("agent", worst_usd) as bill:
            time.sleep(0.05)
            bill.usage = Usage(cost_usd=0.3)

    with session_for(server, max_cost=1.0) as session, ThreadPoolExecutor(16) as pool:
        list(pool.map(spend, [session.budget] * 16))

    assert session.budget.spent_usd == pytest.approx(0.9)
    assert session.budget.rollouts == Budget(session.journal, None, None).rollouts == 3


@pytest.mark.parametrize(
    ("usage", "fresh", "cached", "written"),
    [
        ({"total_tokens": 10_900}, 10_000, 0, 900),
        ({"prompt_cache_hit_tokens": 9000}, 1000, 9000, 100),
        ({"cache_read_input_tokens": 30_000}, 10_000, 30_000, 100),
        ({"cache_read_input_tokens": 2000, "total_tokens": 12_100}, 10_000, 2000, 100),
    ],
)
def test_tokens_are_billed_wherever_a_server_counts_them(asking, usage, fresh, cached, written):
    _, model = asking(chat(usage=usage), price=("agent=2,10,0.5",))
    billed = (2 * fresh + 0.5 * cached + 10 * written) / 1e6
    assert model.ask("Where?").usage.cost_usd == pytest.approx(billed)


@pytest.mark.timeout(30)
@pytest.mark.parametrize("head", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_trickling_reply_is_hung_up_on(asking, head):
    def trickle():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(head)
            while True:
                connection.sendall(b" ")
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=trickle, daemon=True)).start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        session, model = asking("", api_base=address, timeout=1.0, price=("agent=1,1",))
        with pytest.raises(CallError, match="timed out"):
            model.ask("Where?")
        thread.join()

    assert session.budget.usage["agent"].cost_usd is None


def test_a_server_that_is_not_there_costs_nothing(asking):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        session, model = asking("", api_base=address, price=("agent=1,1",))
        with pytest.raises(CallError):
            model.ask("Where?")
    assert session.budget.spent_usd == 0


def test_the_user_is_told_before_a_providers_key_goes_elsewhere(server, asking, monkeypatch):
    assert asking("south")[0].notes == []
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-this-test")

    [note] = asking("south")[0].notes

    assert f"OPENAI_API_KEY will be sent to {server.url}" in note and server.requests == []
    assert providers.Server(Endpoint("openai/x", "https://api.openai.com/v1"), 1).warning() is None
    assert providers.Server(Endpoint("openai/x", "https://api.openai.invalid/v1"), 1).warning()


def test_doctor_warns_of_a_model_that_is_retiring(server):
    def finding(model):
        found = examine(Settings(eval_model=model, api_base=server.url), False, Progress())
        return next(finding for finding in found if finding.subject == "agent")

    old = finding("openai/gpt-4o-mini")
    assert old.status == "note" and "2027-01-14" in old.detail
    assert finding("openai/gpt-6-luna").status == "ok"
