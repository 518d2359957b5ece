"""Merge duplicate cases and split the rest, so that the holdout is new to the search."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evolution.cases import similar
from evolution.domain.case import HOLDOUT_SHARE, SPLITS, VAL_SHARE, Case, Split, fingerprint
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.text.lines import count

_LEAST_TRAINING_SHARE, _MANY_CASES = 0.15, 60


@dataclass(frozen=True, slots=True)
class Dataset:
    """Every case has its split. Cases that count as one in the proof share a `group`."""

    train: tuple[Case, ...]
    val: tuple[Case, ...]
    holdout: tuple[Case, ...]

    @property
    def cases(self) -> tuple[Case, ...]:
        return self.train + self.val + self.holdout

    @property
    def fingerprint(self) -> str:
        return fingerprint([(case.key, case.split, case.must_pass) for case in self.cases])


def without_duplicates(cases: Sequence[Case], note: Note) -> list[Case]:
    """Also refuses cases whose given splits would let the search see the holdout."""
    _refuse_leaks(cases)
    kept: dict[object, Case] = {}
    for case in cases:
        scoring = replace(case, task_input="").key
        first = kept.setdefault((case.question, scoring, case.group), case)
        if first is not case:
            kept[case.question, scoring, case.group] = replace(
                first, split=first.split or case.split, must_pass=first.must_pass or case.must_pass
            )
    if merged := len(cases) - len(kept):
        note(f"Merged {count(merged, 'duplicate case')}: the same request and answer count once.")
    answers: dict[str, Case] = {}
    for case in kept.values():
        other = answers.setdefault(case.question, case)
        if (
            other.expected
            and case.expected
            and other.expected.casefold() != case.expected.casefold()
        ):
            note(f"{case.where} asks the same as {other.where}, but expects another answer.")
    return list(kept.values())


def split(cases: Sequence[Case], remembered: Mapping[str, Split], note: Note) -> Dataset:
    """By the case's own `split`, else the one it had in an earlier run, else a hash of its text.

    No seed and no other case's position has a say, so a rerun cannot unseal the holdout.
    """
    cases = without_duplicates(cases, note)
    placed: dict[Split, list[list[Case]]] = {name: [] for name in SPLITS}
    clusters = _clusters(cases, note)
    for cluster, chosen in zip(clusters, _splits_of(clusters, remembered), strict=True):
        for name in SPLITS:
            if members := [case for case in cluster if (case.split or chosen) == name]:
                placed[name].append(members)
    _fill_empty(placed["train"], placed["val"])
    _fill_empty(placed["val"], placed["train"])
    train, val, holdout = (tuple(_grouped(placed[name], name)) for name in SPLITS)
    if len(train) < _LEAST_TRAINING_SHARE * len(cases) and len(clusters) < len(cases):
        note(
            f"Only {len(train)} of {len(cases)} cases train, since groups and near-duplicates stay "
            "in one split. Add cases that differ more, or give some `split: train`."
        )
    return Dataset(train, val, _by_template(holdout, note))


def all_held_out(cases: Sequence[Case], note: Note) -> Dataset:
    """For a comparison, where nothing has been trained on any case."""
    unpinned = without_duplicates([replace(case, split=None) for case in cases], note)
    return Dataset(
        (), (), _by_template(tuple(_grouped(_clusters(unpinned, note), "holdout")), note)
    )


def _by_template(holdout: Sequence[Case], note: Note) -> tuple[Case, ...]:
    """One sentence with other names or numbers in it is one situation, so it counts once."""
    found = similar.templates(holdout)
    if len(found) == 1 and len(found[0]) == len(holdout):
        note(
            "All held-out cases follow one template, so the result says nothing of other requests."
        )
        return tuple(holdout)
    if found:
        note(
            f"{sum(map(len, found))} held-out cases follow {count(len(found), 'template')}, with "
            "other names or numbers. The proof counts each template once."
        )
    first_of: dict[str | None, int] = {}
    ties = [(first_of.setdefault(case.group, n), n) for n, case in enumerate(holdout)]
    ties += [(members[0], other) for members in found for other in members[1:]]
    groups = {n: holdout[ns[0]].group for ns in similar.connected(len(holdout), ties) for n in ns}
    return tuple(replace(case, group=groups[n]) for n, case in enumerate(holdout))


def _refuse_leaks(cases: Sequence[Case]) -> None:
    pinned: dict[str, Case] = {}
    for case in (case for case in cases if case.split):
        ties = {case.question: "this request"}
        if case.group is not None:
            ties[f"group {case.group}"] = f"group {case.group!r}"
        for tie, name in ties.items():
            first = pinned.setdefault(tie, case)
            if first.split != case.split:
                raise InputError(
                    f"{case.where}: {name} is in both {first.split} ({first.where}) and "
                    f"{case.split}. The proof would count what the search has seen. Give them "
                    "one split, or remove the field to have one chosen."
                )


def _clusters(cases: Sequence[Case], note: Note) -> list[list[Case]]:
    first_with: dict[object, int] = {}
    pairs = [
        (first_with.setdefault(tie, position), position)
        for position, case in enumerate(cases)
        for tie in (case.question, ("group", case.group))
        if tie != ("group", None)
    ]
    families = similar.families(cases)
    small = [family for family in families if len(family) <= similar.MAX_FAMILY]
    pairs += [(family[0], other) for family in small for other in family[1:]]
    alike = {n for family in families if len(family) > similar.MAX_FAMILY for n in family}
    alike |= {n for found in similar.templates(cases, fewest_words=2) for n in found}
    # Answers may differ with the number, and then the cases do count apart, but the user is told.
    requests = [Case(task_input=case.task_input) for case in cases]
    alike |= {n for found in similar.templates(requests) for n in found}
    if len(alike) > similar.MAX_FAMILY:
        note(
            f"{len(alike)} cases follow shared templates, which can flatter the result. Give those "
            "that test the same thing one `group`, to keep them in one split and count them once."
        )
    clusters = [[cases[i] for i in found] for found in similar.connected(len(cases), pairs)]
    if apart := [c for c in clusters if len({case.split for case in c} - {None}) > 1]:
        note(
            f"Your `split` fields keep {count(len(apart), 'set')} of near-duplicates apart, such "
            f"as {apart[0][0].where}. That can flatter the result."
        )
    return clusters


def _splits_of(clusters: Sequence[Sequence[Case]], remembered: Mapping[str, Split]) -> list[Split]:
    """A short history must still give the proposer something: a failure, if there is one.

    Only a conversation that no run has used is moved, so no holdout is unsealed.
    """
    splits = [_split_of(cluster, remembered, None) for cluster in clusters]
    cases = sum(map(len, clusters))
    training = sum(len(c) for c, name in zip(clusters, splits, strict=True) if name == "train")
    if cases > _MANY_CASES and training < _LEAST_TRAINING_SHARE * cases:
        # With a draw for each of its wordings, nearly every set of near-duplicates is held out.
        splits = [_split_of(cluster, remembered, 1) for cluster in clusters]
    wanted = [n for n, cluster in enumerate(clusters) if any(c.past_failure for c in cluster)]
    if not wanted:
        wanted = [n for n, cluster in enumerate(clusters) if cluster[0].source == "sessiondb"]
    free = [n for n in wanted if not any(c.split or c.question in remembered for c in clusters[n])]
    if free and all(splits[n] != "train" for n in wanted):
        splits[free[0]] = "train"
    return splits


def _split_of(cluster: Sequence[Case], remembered: Mapping[str, Split], draws: int | None) -> Split:
    drawn = sorted(cluster, key=lambda case: (len(case.task_input), case.question))[:draws]
    given = [case.split for case in cluster if case.split]
    earlier = [remembered[case.question] for case in cluster if case.question in remembered]
    # The most guarded split wins, so a new look-alike cannot pull a holdout case out.
    return max(given or earlier or map(_hashed, drawn), key=SPLITS.index)


def _hashed(case: Case) -> Split:
    draw = int(fingerprint(case.question if case.group is None else case.group), 16) / 16**16
    if draw < HOLDOUT_SHARE:
        return "holdout"
    return "val" if draw < HOLDOUT_SHARE + VAL_SHARE else "train"


def _fill_empty(empty: list[list[Case]], other: list[list[Case]]) -> None:
    """With few cases the hash can leave train or val empty. Moving between those two is safe."""
    free = [cluster for cluster in other if not any(c.split or c.past_failure for c in cluster)]
    if not empty and len(other) > 1:
        for cluster in free[: max(1, len(other) // 3)]:
            other.remove(cluster)
            empty.append(cluster)


def _grouped(clusters: Sequence[Sequence[Case]], name: Split) -> Iterator[Case]:
    for cluster in clusters:
        group = min(case.question for case in cluster)
        unique = {case.key: case for case in sorted(cluster, key=lambda case: case.must_pass)}
        yield from (replace(case, split=name, group=group) for case in unique.values())
