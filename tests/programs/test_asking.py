from typing import ClassVar

import dspy
import pytest

from evolution.programs.asking import UnusableAnswer, ask
from evolution.text.replies import read_objects
from tests.support.server import Say, session_for


class Weigh(dspy.Signature):
    """You weigh parcels."""

    parcel_label: str = dspy.InputField()
    notes: str = dspy.InputField(default="")
    kilos: float = dspy.OutputField(ge=0, desc="a number")
    docks: list[str] = dspy.OutputField(default=[], desc='["names"]')


class ListParcels(dspy.Signature):
    """You list parcels."""

    day: str = dspy.InputField()
    parcels: list[dict[str, str]] = dspy.OutputField()
    takes_cut_off: ClassVar[bool] = True

    @staticmethod
    def read(reply, inputs):
        return {"parcels": read_objects(reply, "to")}


def test_outputs_have_their_types_and_the_call_is_metered(server):
    server.models["agent"] = lambda _: 'So: {"kilos": "2.5", "docks": ["south",], "x": true,}'
    with session_for(server) as session:
        weighed = ask(session.models["agent"], Weigh, parcel_label="```\nGlass")
        assert session.budget.calls
    assert (weighed.kilos, weighed.docks) == (2.5, ["south"])
    [request] = server.requests
    assert request.system.startswith("You weigh parcels.") and '"kilos": a number' in request.system
    assert request.user.startswith("Parcel label:\n````") and "Notes" not in request.user


@pytest.mark.parametrize(
    "reply",
    [
        "No.",
        '{"kilos": -1}',
        '{"kilos": 1} {"kilos": 2}',
        '{"kilos": 1',
        Say('{"kilos": 1}', "length"),
    ],
)
def test_an_unreadable_reply_is_an_error_and_no_second_call_is_made(server, reply):
    server.models["agent"] = lambda _: reply
    with session_for(server) as session, pytest.raises(UnusableAnswer):
        ask(session.models["agent"], Weigh, parcel_label="Glass")
    assert len(server.requests) == 1


def test_a_signature_may_keep_what_is_whole_in_a_cut_reply(server):
    server.models["agent"] = lambda _: Say('[{"to": "south"}, {"to": "no', "length")
    with session_for(server) as session:
        listed = ask(session.models["agent"], ListParcels, day="Monday")
    assert listed.parcels == [{"to": "south"}] and listed.cut_off
