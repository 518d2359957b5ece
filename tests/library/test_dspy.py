"""`SkillModule` and `Optimizer`, used as a DSPy user would, with a scripted model on loopback."""

import asyncio
import json
import re
from pathlib import Path

import dspy
import pytest
from dspy.utils import DummyLM
from support.project import DOCKS, HEAD, RULES, route
from support.server import Say

import evolution

BODY = "\r\n  Name the dock.\r\n\tKeep {braces} and  spaces.  \r\n"
GATES = {dock: f"gate-{n}" for n, dock in enumerate(DOCKS.values())}


@pytest.fixture
def skill(tmp_path):
    folder = tmp_path / "triage"
    folder.mkdir()
    (folder / "SKILL.md").write_bytes((HEAD + BODY).encode())
    return folder


@pytest.fixture
def lm(server):
    server.models["agent"] = route
    options = {"api_base": server.url, "api_key": "unused", "model_type": "chat"}
    lm = dspy.LM("openai/agent", cache=False, num_retries=0, **options)
    with dspy.context(lm=lm):
        yield lm


def examples(number=28, name="task_input"):
    topics = [list(DOCKS)[n % len(DOCKS)] for n in range(number)]
    rows = ({name: f"{topic} lot {n}", "dock": DOCKS[topic]} for n, topic in enumerate(topics))
    return [dspy.Example(**row).with_inputs(name) for row in rows]


def right(example, prediction, trace=None):
    return prediction.reply == example.dock


def add_rules(text, evidence, context):
    return text + RULES


def test_a_skill_is_sent_saved_and_loaded_byte_for_byte(skill, server, lm, tmp_path):
    program = evolution.SkillModule(skill)
    [predictor] = program.predictors()
    assert "Name the dock." in predictor.signature.instructions
    assert "triage" not in predictor.signature.instructions

    assert dict(program(question="glass?").items()) == {"reply": "unknown"}
    assert (server.requests[0].system, server.requests[0].user) == (HEAD + BODY, "glass?")

    # As an optimizer does that found nothing better.
    predictor.signature = predictor.signature.with_instructions(predictor.signature.instructions)
    program.save(tmp_path / "saved.json")
    (skill / "SKILL.md").write_text(HEAD + "Another text.")
    loaded = evolution.SkillModule(skill)
    loaded.load(tmp_path / "saved.json")
    assert loaded.text == HEAD + BODY
    with dspy.context(lm=DummyLM([{"reply": "south"}])):
        assert loaded(task_input="glass?").reply == "south"
    assert asyncio.run(loaded.acall(task_input="wood?")).reply == "unknown"
    assert server.requests[-1].system == HEAD + BODY


def test_a_skill_can_read_its_files_but_not_its_cases(skill, server, lm):
    (skill / "SKILL.md").write_text(HEAD + "See docks.md and evals/.")
    (skill / "docks.md").write_text("amber")
    (skill / "evals").mkdir()
    (skill / "evals/cases.jsonl").write_text("answers")

    def read_then_answer(request):
        results = [m["content"] for m in request.body["messages"] if m["role"] == "tool"]
        return results[0] if results else Say(calls=[("read_skill_file", {"path": "docks.md"})])

    server.models["agent"] = read_then_answer
    assert evolution.SkillModule(skill)("glass?").reply == "amber"
    assert "cases.jsonl" not in server.requests[0].everything


def test_a_compiled_skill_is_a_copy_with_the_text_that_was_proven(skill, server, lm, tmp_path):
    program, shown = evolution.SkillModule(skill), set()

    def propose(text, evidence, context):
        shown.update(item["task_input"] for item in evidence)
        return add_rules(text, evidence, context)

    optimizer = evolution.Optimizer(metric=right, propose=propose, iterations=1, repeats=1)
    better = optimizer.compile(program, trainset=examples())

    assert isinstance(better.result, evolution.Result) and better.result.verdict == "improved"
    assert (program.text, better.text) == (HEAD + BODY, HEAD + BODY + RULES)
    unseen = [r for r in server.requests if r.user not in shown]
    assert {program.text, better.text} <= {request.system for request in unseen}
    assert (skill / "SKILL.md").read_bytes().decode() == HEAD + BODY
    held = better.result.record["scores"]["holdout"]["cases"]
    assert shown and shown < {e.task_input for e in examples()} and len(shown) <= 28 - held
    better.save(tmp_path / "better.json")
    program.load(tmp_path / "better.json")
    assert program(task_input="wood?").reply == "north"


def test_the_example_in_the_docs_runs(skill, server, lm, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "use-from-python.md").read_text()
    code = re.search(r"```python\n(.*?)```", page.partition("## DSPy")[2], re.DOTALL)[1]
    server.models["WRITER"] = lambda _: f"<<<<<<< FIND\n=======\n{RULES}>>>>>>> REPLACE"
    code = re.sub(r"dspy.configure.*", "", code).replace("skills/triage", str(skill))
    monkeypatch.chdir(tmp_path)
    exec(code.replace("iterations=3", f"iterations=1, repeats=1, api_base={server.url!r}"), {})
    assert capsys.readouterr().out.startswith("improved")
    assert "wood goes to north" in (tmp_path / "triage.json").read_text()


class Pipeline(dspy.Module):
    def __init__(self):
        self.dock = dspy.Predict(dspy.Signature("load -> dock", "Name the dock."))
        self.gate = dspy.Predict(dspy.Signature("dock -> gate", "Name the gate."))
        self.unused = dspy.Predict(dspy.Signature("gate -> note", "Write a note."))

    def forward(self, load):
        return self.gate(dock=self.dock(load=load).dock)


def follow(request):
    output = "gate" if "Name the gate" in request.system else "dock"
    given = re.search(r"<(?:load|dock)>\s*(\w+)", request.user)[1]
    found = re.search(rf"{given} goes to ([\w-]+)", request.system)
    return f"<{output}>{found[1] if found else 'unknown'}</{output}>"


def test_predictors_that_only_pay_off_together_are_improved_from_the_feedback(server, lm):
    server.models["agent"], told = follow, []

    def metric(gold, pred, trace, pred_name, pred_trace):
        return dspy.Prediction(score=pred.gate == GATES[gold.dock], feedback="See the tables.")

    def propose(text, evidence, context):
        told.extend(evidence)
        gates = "".join(f"{dock} goes to {gate}\n" for dock, gate in GATES.items())
        table = {"Name the dock.": RULES, "Name the gate.": gates}.get(text)
        return table and f"{text}\n\t{table}"

    program = Pipeline()
    optimizer = evolution.Optimizer(metric, propose=propose, iterations=4, repeats=1, workers=1)
    better = optimizer.compile(program, trainset=examples(name="load"))

    assert better.result.verdict == "improved" and better(load="wood").gate == GATES["north"]
    assert better.unused.signature.instructions == "Write a note." and not better.gate.config
    assert program.dock.signature.instructions == "Name the dock."
    out = better.result.record["out"]
    assert better.gate.signature.instructions == Path(out, "candidate/gate.md").read_text()
    assert {item["feedback"] for item in told} == {"See the tables."}
    assert [call["name"] for call in told[0]["tool_calls"]] == ["dock.md", "gate.md"]


class Lookup(dspy.Module):
    """It needs no model."""

    def __init__(self):
        self.step = dspy.Predict(dspy.Signature("task_input -> reply", "Docks:"))

    def forward(self, task_input, **others):
        rule = re.search(
            rf"{task_input.split()[0]} goes to (\w+)", self.step.signature.instructions
        )
        return dspy.Prediction(reply=rule[1] if rule else "unknown", **others)


def test_words_that_did_nothing_for_one_predictor_are_still_tried_on_the_others():
    program = Lookup()
    step = vars(program).pop("step")
    program.idle = [dspy.Predict("a -> b") for _ in range(3)]
    program.step = step

    def propose(text, evidence, context):
        return f"{text}\n{RULES}"

    optimizer = evolution.Optimizer(right, propose=propose, iterations=4, workers=1)
    better = optimizer.compile(program, trainset=examples())

    assert better.result.verdict == "improved" and "wood goes" in better.step.signature.instructions


def test_a_gain_on_too_few_examples_gives_the_program_back_unchanged():
    optimizer = evolution.Optimizer(right, propose=add_rules, iterations=1)
    program = Lookup()
    same = optimizer.compile(program, trainset=examples(5))
    assert same is not program and same.result.verdict == "unproven"
    assert same.step.signature.instructions == same.result.text == "Docks:"


def test_inputs_of_any_kind_reach_the_program_as_they_are():
    class Photo:
        pass

    given = [e.copy(task_input=e.task_input.split()[0], photo=Photo()) for e in examples()]
    given = [e.with_inputs("task_input", "photo") for e in given]

    def metric(example, prediction):
        assert prediction.photo is example.photo
        return right(example, prediction)

    optimizer = evolution.Optimizer(metric, propose=lambda t, e, c: f"{t}\n{RULES}", iterations=1)
    record = optimizer.compile(Lookup(), trainset=given).result.record
    assert record["usage"]["errors"] == 0
    assert sum(split["cases"] for split in record["scores"].values()) == len(given)


def test_a_metric_that_raises_is_an_error_and_no_score():
    optimizer = evolution.Optimizer(lambda e, p: e.missing, propose=add_rules)
    with pytest.raises(evolution.EvolveError, match="`metric` raised AttributeError"):
        optimizer.compile(Lookup(), trainset=examples(8))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"student": "a text"}, "takes a dspy.Module"),
        ({"student": dspy.Module()}, "no predictor"),
        ({"trainset": []}, "must be a list of 1"),
        ({"trainset": [dspy.Example(task_input="glass")]}, r"trainset\[0\].*with_inputs"),
        ({"metric": lambda: 1}, "function of .example, prediction"),
        ({"metric": lambda example, prediction: 80}, "returned 80"),
        ({"iteration": 3}, "Did you mean `iterations`"),
        ({"reflection_lm": "openai/m"}, "Did you mean `optimizer_model`"),
        ({"optimizer_model": dspy.LM("openai/m")}, "not a dspy.LM: optimizer_model='openai/m'"),
        ({"propose": None}, "Nothing can write edits"),
    ],
)
def test_bad_arguments_are_named(change, message):
    given = {"metric": right, "propose": add_rules, "student": Lookup(), "trainset": examples(8)}
    given |= change
    student, trainset = given.pop("student"), given.pop("trainset")
    with pytest.raises(evolution.InputError, match=message):
        evolution.Optimizer(**given).compile(student, trainset=trainset)


def gepa(writer):
    def metric(gold, pred, trace=None, pred_name=None, pred_trace=None):
        return float(right(gold, pred))

    return dspy.GEPA(metric, max_metric_calls=24, reflection_lm=writer, num_threads=1), {}


def mipro(writer):
    settings = {"auto": None, "num_candidates": 2, "max_labeled_demos": 0, "num_threads": 1}
    optimizer = dspy.MIPROv2(right, prompt_model=writer, max_bootstrapped_demos=1, **settings)
    return optimizer, {"num_trials": 4, "minibatch": False}


@pytest.mark.slow
@pytest.mark.parametrize("make", [gepa, mipro])
def test_dspys_own_optimizers_compile_a_skill(skill, server, lm, make):
    def write(request):
        fields = set(re.findall(r"<(\w+)>", request.system))
        return "".join(f"<{f}>{RULES}</{f}>" for f in fields) or json.dumps(
            {"new_instruction": RULES.strip()}
        )

    server.models["writer"] = write
    optimizer, options = make(lm.copy(model="openai/writer"))
    rows = examples(8)

    better = optimizer.compile(
        evolution.SkillModule(skill), trainset=rows[:4], valset=rows[4:], **options
    )

    assert better.text == HEAD + RULES.strip() and better(task_input="wood?").reply == "north"
