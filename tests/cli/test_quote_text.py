import pytest

from evolution.cli.terminal import show_quote
from evolution.report.quote import Quote, RoleQuote

WRITER = {"writer": RoleQuote(3, 900, 0.01)}


@pytest.mark.parametrize(
    ("rollouts", "roles", "outlook", "step"),
    [
        ({"proof": 40}, {}, "About 40 rollouts", "the same command without --dry-run"),
        ({}, {}, "would not start", "raise the limit"),
        ({}, WRITER, "may stop before its search", "raise the limit"),
    ],
)
def test_a_quote_advises_the_run_only_if_it_can_reach_a_proof(
    rollouts, roles, outlook, step, capsys
):
    show_quote(
        Quote(
            target="skill:docks",
            agent="a command",
            rollouts=rollouts,
            proposals=0,
            least_rollouts=58,
            by_role=roles,
            cost_usd=0.01,
            cost_note="The limit allows no proof.",
            provable_gain=None,
        )
    )

    said = capsys.readouterr().out
    assert outlook in said and f"Next: {step}" in said
