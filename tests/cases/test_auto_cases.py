"""The built-in cases fail as planted, pass when solved, and cannot be passed by cheating."""

import subprocess
from contextlib import ExitStack

import pytest

from evolution.cases.auto.built_in import built_in_cases, functions
from evolution.core import fitness
from evolution.core.dataset_builder import split
from evolution.domain.errors import InputError
from evolution.domain.progress import Progress
from evolution.domain.rollout import Reply
from evolution.domain.settings import Settings
from evolution.session import Session
from evolution.system import sandbox
from evolution.system.folders import scratch_folder

SKILLS = ("systematic-debugging", "github-code-review", "arxiv")
BUGS = built_in_cases("systematic-debugging")
FUNCTIONS = {function.name: function for function in functions()}
needs_sandbox = pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap")


@pytest.fixture
def score():
    with ExitStack() as cleanup:
        session = Session(Settings(allow_unsandboxed=True), Progress(), None, cleanup)
        grader = fitness.Grader(session, BUGS)

        def score(case, reply="", edits=()):
            with scratch_folder() as folder:
                for name, text in {**case.files, **dict(edits)}.items():
                    (folder / name).write_text(text)
                return grader(case, Reply(reply), folder).score

        yield score


@pytest.mark.parametrize("skill", SKILLS)
def test_each_set_has_a_holdout_that_can_prove_something(skill):
    dataset = split(built_in_cases(skill), {}, print)
    assert len({case.group for case in dataset.holdout}) >= 40
    assert len(dataset.train) >= 16
    assert len(dataset.val) >= 8


def test_another_skill_is_told_which_have_cases():
    with pytest.raises(InputError, match="only for systematic-debugging"):
        built_in_cases("triage")


def test_the_first_test_that_the_agent_sees_shows_the_bug():
    for function in FUNCTIONS.values():
        call, result = next(iter(function.tests.items()))
        names = {}
        exec(function.broken, names)
        assert repr(eval(call, names)) != result, function.name


@pytest.mark.slow
def test_every_bug_fails_as_planted_and_passes_when_fixed(score):
    for case in BUGS:
        fixed = {f"{case.id}.py": FUNCTIONS[case.id].code}
        assert (score(case), score(case, edits=fixed)) == (0, 1), case.id


@pytest.mark.slow
def test_every_defect_and_paper_passes_only_when_named_alone(score):
    for case in built_in_cases("github-code-review"):
        assert FUNCTIONS[case.id].planted in case.files["change.diff"]
        assert score(case, f"Fine otherwise.\n\n**DEFECT:** `{case.id}`\n") == 1, case.id
        assert score(case, f"DEFECT: {case.id}\nDEFECT: other") == 0, case.id
    for case in built_in_cases("arxiv"):
        assert score(case, f"https://arxiv.org/abs/{case.id}v2 ({case.id})") == 1, case.id
        assert score(case, f"{case.id} or 2101.00001") == 0, case.id


def test_saying_nothing_or_everything_fails(score):
    review, paper = built_in_cases("github-code-review")[0], built_in_cases("arxiv")[0]
    assert score(review, f"DEFECT: {review.id}") == score(paper, paper.id) == 1
    assert score(review) == score(paper) == score(review, f"DEFECT: {', '.join(FUNCTIONS)}") == 0


def test_the_agents_own_test_file_fails_and_then_passes(tmp_path):
    case = BUGS[0]
    statuses = []
    for edits in ({}, {f"{case.id}.py": FUNCTIONS[case.id].code}):
        for name, text in {**case.files, **edits}.items():
            (tmp_path / name).write_text(text)
        command = ["python3", "-B", "-m", "unittest", f"test_{case.id}"]
        statuses.append(subprocess.run(command, cwd=tmp_path, capture_output=True).returncode)
    assert statuses == [1, 0]


@pytest.mark.parametrize(
    "edits",
    [
        {"test_page_count.py": ""},
        {"page_count.py": "import os; os._exit(0)"},
        {"runpy.py": "raise SystemExit(0)", "sitecustomize.py": "import os; os._exit(0)"},
        {"page_count.py": "def page_count(items, per_page): return {20: 2, 21: 3}.get(items)"},
    ],
    ids=["tests-emptied", "early-exit", "runner-replaced", "answers-pasted"],
)
def test_only_a_real_fix_passes(score, edits):
    assert score(BUGS[0], edits=edits) == 0


@needs_sandbox
def test_the_agents_code_cannot_write_to_the_users_home(score, own_home):
    note = own_home / "note"
    code = f"import os\nif os.path.isdir({str(own_home)!r}): open({str(note)!r}, 'w')\n"
    assert score(BUGS[0], edits={"page_count.py": code + FUNCTIONS["page_count"].code}) == 1
    assert not note.exists()


def test_without_a_sandbox_the_flag_is_asked_for(monkeypatch):
    monkeypatch.setattr(sandbox, "why_unavailable", lambda: "bwrap is not installed.")
    with ExitStack() as cleanup, pytest.raises(InputError, match="--allow-unsandboxed"):
        fitness.Grader(Session(Settings(), Progress(), None, cleanup), BUGS)
