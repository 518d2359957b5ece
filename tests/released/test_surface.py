"""Every name that the first release accepted or gave is still there."""

import json

import pytest
from released.world import RULES, SKILL, STORED, key_paths

import evolution

SURFACE = json.loads((STORED / "surface.json").read_text())
MADE_UP = "made-up"
SKILL_RUN = ["evolution", "skill", "triage", "--dry-run"]


def refused(site, commands):
    ended = zip(commands, site.each(commands), strict=True)
    return {" ".join(command): said for command, (status, said) in ended if status}


def test_every_command_flag_and_module_is_accepted(site):
    flags = {name: words.split() for name, words in SURFACE["commands"].items()}
    commands = [["evolution", *name.split(), *flags[name], "--help"] for name in flags]
    commands += [["evolution", "-h"], ["evolution", "--version"]]
    same = dict(
        zip(SURFACE["modules"], ["code", "monitor", "prompt", "skill", "tools"], strict=True)
    )
    commands += [[module, *flags[name], "--help"] for module, name in same.items()]
    unknown = ["evolution", "skill", f"--{MADE_UP}", "--help"]

    assert list(refused(site, [*commands, unknown])) == [" ".join(unknown)]
    # A module that does nothing when it is run would exit 0 too.
    for (_, said), name in zip(site.each([[m, "-h"] for m in same]), same.values(), strict=True):
        assert flags[name][0].partition("=")[0] in said


def test_every_choice_and_optimizer_is_accepted(site, server):
    site.restore("search")
    site.write({"repo/evolution.toml": '[targets."skill:triage"]\n'})
    site.write({"tools.json": json.dumps([{"name": "ship", "description": "Ship a parcel."}])})
    run = ["--repo", "repo", "--dataset-path", "cases.jsonl", "--api-base", server.url]
    run += ["--eval-model", "openai/agent"]
    start = {
        "skill": [*SKILL_RUN, *run],
        "skill --schedule": [*SKILL_RUN, *run, "--optimizer", "race"],
        "tools": ["evolution", "tools", "tools.json", "--list"],
        "schedule --with": ["evolution", "schedule", "show", "--repo", "repo"],
        "schedule": ["evolution", "schedule", "--with", "github", "--repo", "repo"],
    }
    choices = SURFACE["choices"] | {"skill --optimizer": SURFACE["optimizers"]}
    commands = {}
    for name, values in choices.items():
        command, flag = name.split()
        before = [*start.get(name, start[command]), *[flag] * flag.startswith("--")]
        commands |= {(name, value): [*before, value] for value in [*values, MADE_UP]}

    ended = dict(zip(commands, site.each(list(commands.values())), strict=True))

    failed = {choice: said for choice, (status, said) in ended.items() if status}
    # These are known, and are refused for what this folder lacks.
    lacking = {
        ("skill --part", "description"): "should_trigger",
        ("skill --eval-source", "auto"): "no built-in cases",
        ("skill --agent", "hermes"): "HERMES_AGENT_REPO",
        ("skill --optimizer", "darwinian-evolver"): "EVOLUTION_DARWINIAN_VENV",
    }
    for choice, said in lacking.items():
        assert said in failed.pop(choice, said)
    for name in choices:
        assert MADE_UP in failed.pop((name, MADE_UP))
    assert failed == {}
    assert {row["name"] for row in site.printed("methods")} >= set(SURFACE["optimizers"])


def test_every_key_of_the_settings_file_is_accepted(site):
    def table(values):
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())

    settings, monitor = table(SURFACE["settings"]), table(SURFACE["monitor_settings"])
    text = f'{settings}[monitor]\n{monitor}[targets."skill:triage"]\n{settings}'
    site.restore("search").write({"all.toml": text, "more.toml": f"{MADE_UP} = 1\n{text}"})
    known, unknown = (
        ["evolution", "skills", "--repo", "repo", "--config", name]
        for name in ("all.toml", "more.toml")
    )

    assert list(refused(site, [known, unknown])) == [" ".join(unknown)]


def test_the_documented_method_plugs_in_and_its_result_has_every_key(site):
    entry_point = f"[{SURFACE['method_group']}]\npatient = my_package:PATIENT\n"
    # `python -m` imports from the current folder.
    site.restore("finished").write(
        {
            "my_package.py": SURFACE["method_example"],
            "my_package-1.dist-info/METADATA": "Name: my-package\nVersion: 1\n",
            "my_package-1.dist-info/entry_points.txt": entry_point,
        }
    )
    (site.folder / "slipped").unlink()  # So that one edit is refused.

    site.evolve("skill", "triage", "--optimizer", "patient", "--out", "again")

    result = site.json("again/result.json")
    assert (result["optimizer"], result["verdict"]) == ("patient", "improved")
    assert set(SURFACE["result_keys"]) - key_paths(result) == set()


def test_every_library_name_and_keyword_works(tmp_path, server):
    docks = [("glass", "south"), ("wood", "north")]
    cases = [{"task_input": f"{t} lot {n}", "expected": d} for t, d in docks for n in range(15)]
    (tmp_path / "more.jsonl").write_text('{"task_input": "wood plank", "expected": "north"}\n')
    servers = ("api_base", "optimizer_api_base", "judge_api_base")
    common = dict.fromkeys(servers, server.url) | {
        "text": SKILL,
        "cases": cases,
        "agent": lambda text, request: dict(docks)[request.split()[0]] if RULES in text else "?",
        "scorer": lambda case, reply: (reply == case["expected"], "Compared."),
        "propose": lambda text, evidence, context: text + RULES,
        "proposer": "model",
        "objective": "score",
        "margin": 0.1,
        "iterations": 1,
        "repairs": 1,
        "schedule": "serial",
        "max_rollouts": 500,
        "repeats": 1,
        "timeout": 30,
        "workers": 1,
        "seed": 3,
        "transfer_dataset": tmp_path / "more.jsonl",
        "optimizer_model": "openai/writer",
        "judge_model": "openai/judge",
    }
    named = {"optimizer": "reflection", "name": "named", "out": tmp_path / "out"}
    seams = {
        "select": lambda scores: max(scores, key=scores.get),
        "sample": lambda cases: cases[:2],
        "combine": lambda best, edits: edits[0],
        "accept": lambda before, after: sum(after) > sum(before),
    }
    library = SURFACE["library"]
    assert {*common, *named, *seams} == set(library["keywords"])

    for keywords in (named, seams):
        result = evolution.evolve(**common, **keywords)

        assert isinstance(result, evolution.Result)
        assert (result.verdict, result.text) == ("improved", SKILL + RULES)
        assert all(getattr(result, field) for field in library["result"])
        assert result.record["seed"] == 3
    assert set(library["names"]) <= set(evolution.__all__)
    with pytest.raises(evolution.InputError) as raised:
        evolution.evolve(**common, no_such_setting=1)
    assert isinstance(raised.value, evolution.EvolveError)
