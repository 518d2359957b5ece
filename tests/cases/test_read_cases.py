"""Case files as people save them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolution.cases.read import read_cases
from evolution.core.fitness import matches
from evolution.domain.case import Case
from evolution.domain.errors import InputError

TWO = [
    {"task_input": "Price of a crème, in €?", "expected": "007"},
    {"task_input": 'Is it "open"?\nToday?', "expected": "no"},
]
CSV = 'task_input,expected\n"Price of a crème, in €?",007\n"Is it ""open""?\nToday?",no\n'
LINES = "".join(json.dumps(row) + "\n" for row in TWO)
YAML = """\
- task_input: Price of a crème, in €?
  expected: 007
- task_input: |-
    Is it "open"?
    Today?
  expected: no
"""


def read(tmp_path, name, content, notes=None):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [case.as_written() for case in read_cases(path, ([] if notes is None else notes).append)]


SPELLINGS = {
    "plain.jsonl": LINES,
    "windows.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n  \r\n").strip(),
    "array.jsonl": json.dumps(TWO, indent=2),
    "wrapped.json": json.dumps({"cases": TWO}),
    "indented.json": "\n".join(json.dumps(row, indent=1) for row in TWO),
    "wide.jsonl": LINES.encode("utf-16"),
    "plain.yaml": YAML,
    "wrapped.YML": "cases:\n" + YAML,
    "documents.yaml": "---\n" + YAML.replace("\n- ", "\n---\n- ") + "---\n",
    "plain.csv": CSV,
    "excel.csv": "\ufeff" + CSV.replace("\n", "\r\n") + ",\r\n,\r\n",
    "western.csv": CSV.replace('",', '";').replace("t,e", "t;e").encode("cp1252"),
    "tabs.txt": CSV.replace('",', '"\t').replace("t,e", "t\te").encode("utf-16"),
    "titled.csv": "Our cases, March\n\n"
    + CSV.replace("task_input,expected", "Task Input, EXPECTED "),
    "chat.jsonl": f"```json\n{LINES}```\n",
    "chat.csv": f"\n```csv\n{CSV}```".replace("\n", "\r\n"),
    "chat.yaml": f"```\n{YAML}```\n",
    "remarks.jsonl": f"# From March\n{LINES}// more to come",
    "wide-header.csv": CSV.replace("expected", "ｅｘｐｅｃｔｅｄ"),
    "hinted.csv": "sep=,\n" + CSV,
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_cases(tmp_path, name):
    assert read(tmp_path, name, SPELLINGS[name]) == TWO


def test_short_utf8_is_never_taken_for_a_code_page(tmp_path):
    (case,) = read(tmp_path, "c.csv", "task_input,expected\n✓ analysis.md,x\n")
    assert case["task_input"] == "✓ analysis.md"


def test_values_stay_as_typed(tmp_path):
    rows = '{"task_input": "a", "expected": 1.10, "id": 0}\n{"task_input": "b", "expected": false}'
    assert read(tmp_path, "c.jsonl", rows) == [
        {"task_input": "a", "expected": "1.10", "id": "0"},
        {"task_input": "b", "expected": "false"},
    ]


def test_other_forms_of_a_letter_are_the_same_letter():
    assert matches("south", "ｓｏｕｔｈ")
    assert not matches("x2", "x²")
    assert Case(task_input="cre\u0300me").question == Case(task_input="crème").question


def test_cells_hold_flags_files_and_nothing(tmp_path):
    notes = []
    table = "task_input,expected,check,must_pass,files,split,Notes\n"
    table += 'a,NA,,YES,"{""d/n"": ""2""}",Test,x\n'
    assert read(tmp_path, "c.csv", table, notes) == [
        {
            "task_input": "a",
            "expected": "NA",
            "must_pass": True,
            "files": {"d/n": "2"},
            "split": "holdout",
        }
    ]
    assert "'Notes' is no case field" in notes[0]


def test_a_folders_file_names_give_the_splits(tmp_path):
    folder = tmp_path / "set"
    folder.mkdir()
    for name in ("train", "val", "test"):
        (folder / f"{name}.jsonl").write_text(json.dumps({"task_input": name, "expected": "x"}))
    splits = [(case.task_input, case.split) for case in read_cases(folder, print)]
    assert splits == [("train", "train"), ("val", "val"), ("test", "holdout")]


def test_skill_creators_expected_output_is_a_rubric(tmp_path):
    evals = {
        "evals": [
            {"prompt": "Note?", "expected_output": "Short", "files": [], "expectations": ["Lamp"]}
        ]
    }
    assert read(tmp_path, "evals.json", json.dumps(evals)) == [
        {"task_input": "Note?", "expected_behavior": "- Short\n- Lamp"}
    ]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
FAULTS = {
    "cut.jsonl": ('{"task_input": "a", "expected": "b"\n' + LINES, "line 1: not valid JSON"),
    "late.jsonl": (LINES + '\n{"task_input": "a", "expected": "gre', "line 4: not valid JSON"),
    "typo.jsonl": ('{"task_input": "a", "expcted": "b"}', "Should 'expcted' be `expected`"),
    "twice.jsonl": ('{"task_input": "a", "expected": "b", "expected": "c"}', "given twice"),
    "listed.jsonl": ('{"task_input": "a", "expected": ["b"]}', "must be text"),
    "split.jsonl": ('{"task_input": "a", "expected": "b", "split": "later"}', "`split` is 'later'"),
    "escape.jsonl": ('{"task_input": "a", "check": "true", "files": {"../x": ""}}', "outside"),
    "half.jsonl": ('{"task_input": "\\ud800", "expected": "b"}', "half of a character"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "arguments.jsonl": (
        '{"expected_arguments": {"c": ' + "[" * 900 + "]" * 900 + "}}",
        "nested too deeply",
    ),
    "pasted.jsonl": ("{“task_input”: “a”}", "left double quotation mark"),
    "pasted.yaml": ("- task_input:\xa0a\n  expected: b\n", "no-break space"),
    "empty.jsonl": ("\n", "holds no cases"),
    "comma.csv": ("task_input,expected\nHi, there,x\n", "line 2: 3 cells under 2 headers"),
    "quote.csv": ('task_input,expected\n"Hi,x\nb,c\n', "line 2"),
    "headless.csv": ("Hi,x\n", "no header names a `task_input` column"),
    "russian.csv": (
        "task_input,expected\nПривет,да\n".encode("cp1251"),
        "line 2: the text is not UTF-8",
    ),
    "book.csv": (b"PK\x03\x04", "workbook"),
    "colon.yaml": ("- task_input: a\n  expected: b: c\n", "line 2: not valid YAML"),
    "star.yaml": ("- task_input: a\n  expected: *b\n", "line 2: not valid YAML (*b names no"),
    "twice.yaml": (YAML + "  expected: yes\n", "line 3: not valid YAML ('expected' is given twice"),
    "unscored.yaml": (YAML + "- task_input: a\n", "line 7: nothing says how to score"),
    "bomb.yaml": (BOMB, "aliases expand too far"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name):
    content, said = FAULTS[name]
    with pytest.raises(InputError, match=name) as raised:
        read(tmp_path, name, content)
    assert said in str(raised.value)


PIECES = st.sampled_from(
    [*'{}[]",:;-?&*!|#\n\r\t\0 ', "task_input", "expected", "files", "<<", "1", "null", "---"]
)


@given(st.sampled_from(["jsonl", "csv", "yaml"]), st.lists(PIECES, max_size=12), st.integers(0, 60))
def test_a_damaged_file_gives_cases_or_a_message(tmp_path_factory, kind, damage, position):
    clean = {"jsonl": LINES, "csv": CSV, "yaml": YAML}[kind]
    text = clean[:position] + "".join(damage) + clean[position:]
    try:
        assert read(tmp_path_factory.mktemp("fuzz"), f"c.{kind}", text)
    except InputError as error:
        assert f"c.{kind}" in str(error)


def test_cases_show_prints_what_was_understood(project):
    project.write_cases([*TWO, TWO[0] | {"task_input": "price of a  CRÈME, in €? "}])
    ran = project.evolve("cases", "show", project.cases, "--json")
    assert json.loads(ran.stdout) == TWO
    assert "Merged 1 duplicate" in ran.stderr


@pytest.mark.parametrize("cell", ["['And then?', 'Thanks']", "[“And then?”]"])
def test_a_list_in_other_quotes_is_not_taken_for_one_message(tmp_path, cell):
    with pytest.raises(InputError, match="line 2: `follow_ups` is not valid JSON"):
        read(tmp_path, "c.csv", f'task_input,expected,follow_ups\nHi,x,"{cell}"\n')


def test_a_cell_may_list_the_steps_of_a_setup(tmp_path):
    table = 'task_input,expected,setup\nA,x,"[""git init"", ""ls""]"\nB,x,"[ ""$A"" ] || ls"\n'

    listed, shell = read(tmp_path, "c.csv", table)

    assert (listed["setup"], shell["setup"]) == ("set -e\ngit init\nls", '[ "$A" ] || ls')


def test_a_stand_in_prints_the_numbers_and_truths_of_yaml_as_such(tmp_path):
    printed = '{number: 12, draft: false, id: "12", zip: 007}'
    text = f"task_input: Hi\nexpected: 1.10\ncommands:\n- match: gh *\n  stdout: {printed}\n"

    [case] = read(tmp_path, "c.yaml", text)

    wanted = {"number": 12, "draft": False, "id": "12", "zip": "007"}
    assert json.loads(case["commands"][0]["stdout"]) == wanted and case["expected"] == "1.10"


def test_any_value_that_yaml_cuts_at_a_hash_is_noted(tmp_path):
    notes = []
    lines = ["task_input: 'PR #1' #first", "setup: |", "  expected: PR #2", "id: a # a comment"]
    lines += ["follow_ups:", "- Café PR #3?", "assert:", "- type: contains", "  value: closes #4"]

    read(tmp_path, "c.yaml", "\n".join(lines), notes)

    assert [note.split(", ")[-2][:7] for note in notes] == ["line 6:", "line 9:"]


def test_too_many_cases_are_refused_before_any_is_parsed(tmp_path):
    with pytest.raises(InputError, match="over 200,000 cases"):
        read(tmp_path, "c.yaml", "\t" + "- task_input: Hi\n" * 200_001)
