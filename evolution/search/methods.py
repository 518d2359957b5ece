"""The values of --optimizer."""

from dataclasses import replace
from difflib import get_close_matches
from importlib.metadata import EntryPoint, entry_points

from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.search import darwinian, eve, evolver_adapter, race
from evolution.search.gepa_method import GEPA
from evolution.search.lab import Lab
from evolution.search.method import Method
from evolution.search.published import PUBLISHED

ENTRY_POINTS = "evolution.methods"
"""The group under which another package names a Method."""


def _mipro_rollouts(lab: Lab) -> int:
    """Its trials are twice its instructions, so about one in seven is never drawn."""
    turns = lab.settings.iterations
    return round(len(lab.val) * (1 + 0.85 * turns) + min(len(lab.train), 3 * turns))


def _mipro(lab: Lab) -> None:
    from evolution.search.mipro_adapter import search

    search(lab)


METHODS = {
    method.name: method
    for method in (
        race.METHOD,
        GEPA,
        Method(
            name="miprov2",
            summary="DSPy's MIPROv2: whole rewrites, chosen by Bayesian search.",
            search=_mipro,
            rollouts=_mipro_rollouts,
            takes_proposer_cmd=False,
        ),
        *PUBLISHED,
        darwinian.METHOD,
        evolver_adapter.METHOD,
        eve.METHOD,
    )
}


def added_methods() -> dict[str, EntryPoint]:
    """Those of other packages, not yet imported. None can take the name of one of ours."""
    return {e.name: e for e in entry_points(group=ENTRY_POINTS) if e.name not in METHODS}


def method_named(name: str) -> Method:
    if method := METHODS.get(name):
        return method
    if entry := added_methods().get(name):
        return _loaded(entry)
    names = [*METHODS, *added_methods()]
    near = get_close_matches(name.lower(), names, 1)
    hint = f" Did you mean {near[0]}?" if near else ""
    raise InputError(f"No optimizer is named {name!r}.{hint} There are: {', '.join(names)}.")


def _loaded(entry: EntryPoint) -> Method:
    try:
        method = entry.load()
        if not isinstance(method, Method):
            raise TypeError(f"it is a {type(method).__name__}, not a Method")
    except Exception as error:
        package = entry.dist.name if entry.dist else "its package"
        raise InputError(
            f"The optimizer {entry.name} ({entry.value}) cannot be loaded: {error}. "
            f"Upgrade or uninstall {package}."
        ) from error
    return replace(method, name=entry.name)


def chosen_method(settings: Settings) -> Method:
    method = method_named(settings.optimizer)
    if not method.takes_proposer_cmd and (settings.proposer_cmd or settings.proposer != "model"):
        raise InputError(
            f"{method.name} writes its own edits with a model, so it takes neither --proposer-cmd "
            "nor --proposer. Name a model with --optimizer-model, or use --optimizer gepa."
        )
    if method.needs_guidance and settings.proposer == "examples":
        raise InputError(
            f"{method.name} works by what it tells the proposer, and --proposer examples reads "
            "nothing. Give --optimizer-model or --proposer-cmd, or use --optimizer race."
        )
    if settings.objective not in method.objectives:
        raise InputError(
            f"{method.name} cannot search for --objective {settings.objective}. "
            "Use --optimizer race."
        )
    if settings.schedule and settings.schedule not in method.schedules:
        raise InputError(
            f"{method.name} cannot run with --schedule {settings.schedule}. "
            f"It can with: {', '.join(method.schedules)}."
        )
    return method
