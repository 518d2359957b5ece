"""One settings file serves every command."""

import json

from support import bugs

from evolution.system.folders import state_home


def save(text):
    state_home().mkdir()
    (state_home() / "evolution.toml").write_text(text)


def test_a_bug_fix_passes_over_what_the_file_says_of_cases(project):
    project.commit(bugs.FILES | {"spaces.py": bugs.REPRO})
    save('agent_cmd = "my-agent"\ndataset_path = "cases.jsonl"\nproposer_cmd = "true"\n')
    words = "code --repo repo --tool slug_tool --repro repo/spaces.py --allow-unsandboxed"

    assert json.loads(project.evolve(*words.split(), "--dry-run", "--json").stdout)["proposals"]
    assert "--agent-cmd is for" in project.evolve(*words.split(), "--agent-cmd=x", status=2).stderr
    assert (
        "examples is for" in project.evolve(*words.split(), "--proposer=examples", status=2).stderr
    )


def test_the_files_optimizer_counts_as_named(project):
    save('optimizer = "no-such"\n')
    words = "files skills --repo repo --score-cmd true --proposer-cmd true --dry-run"
    assert "'no-such'" in project.evolve(*words.split(), status=2).stderr
