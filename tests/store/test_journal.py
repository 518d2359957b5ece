"""A damaged journal gives a message, and never a traceback or another number."""

import random
import sqlite3
from contextlib import closing, suppress

import pytest

from evolution.domain.errors import EvolveError, RunError
from evolution.store.journal import Journal
from evolution.store.rows import Row
from evolution.store.runs import status_of

SCORE = Row[float]("score")
SCORES = [number / 64 for number in range(64)]


@pytest.fixture
def path(tmp_path):
    with closing(Journal(tmp_path / "journal.sqlite")) as journal:
        for score in SCORES:
            SCORE.add(journal, score)
    return tmp_path / "journal.sqlite"


def test_a_changed_digit_is_noticed(path):
    path.write_bytes(path.read_bytes().replace(b"0.25", b"0.95"))
    with pytest.raises(RunError, match="is damaged"):
        Journal(path)


def test_any_damage_gives_a_message_or_only_true_rows(path):
    whole, rng = path.read_bytes(), random.Random(0)
    for _ in range(150):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.choice([b"", rng.randbytes(8) + whole[at + 8 :]]))
        assert status_of(path.parent)["state"] in ("stopped", "damaged")
        with suppress(EvolveError), closing(Journal(path)) as journal:
            assert set(SCORE.all(journal)) <= set(SCORES)
        for leftover in path.parent.glob("journal.sqlite-*"):
            leftover.unlink()


@pytest.mark.parametrize("damage", ["DELETE FROM log WHERE id = 5", "UPDATE log SET at = NULL"])
def test_a_journal_with_holes_is_noticed(path, damage):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(damage)
    with pytest.raises(RunError, match="is damaged"):
        Journal(path)
