"""What a new schedule tells the user of its limit."""

import math
from collections.abc import Iterator

from evolution.domain.price import read_prices
from evolution.domain.settings import MonitorSettings, Settings
from evolution.models.local_model import LOCAL
from evolution.models.terms import terms_of
from evolution.monitor.schedule import WEEKLY_USD


def about_the_limit(settings: Settings, monitor: MonitorSettings) -> Iterator[str]:
    limit, rollouts = monitor.weekly_cost, f"{monitor.weekly_rollouts:,} rollouts a week"
    if limit == math.inf:
        yield f"It has no limit in dollars, only one of {rollouts}."
        return
    yield (
        f"It spends at most ${WEEKLY_USD if limit is None else limit:g} a week. To set another "
        "limit, install it again with --weekly-cost USD."
    )
    named = {settings.eval_model, settings.optimizer_model, settings.judge_model} - {LOCAL}
    for model in sorted(filter(None, named)):
        if terms_of(model, read_prices(settings.price)).price is None:
            yield (
                f"No price is known for {model}, so no run can start yet. Add price = "
                f'["{model}=IN,OUT"] to the settings, in US dollars for a million tokens (0,0 for '
                "your own server). Or install it with --weekly-cost inf, for no limit in dollars."
            )
    if settings.agent_cmd:
        yield (
            'Your agent_cmd counts towards that if it writes {"cost_usd": ...} to EVOLVE_TRACE. '
            + (
                f"If it does not, its only limit is {rollouts}."
                if limit is None or settings.allow_unpriced_cmd
                else "If it cannot, set allow_unpriced_cmd = true."
            )
        )
