import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.checks import findings, kinds, prose, run, skill_text, write
from support.history import HermesHistory

from evolution.check.keys import _suspect_parts
from evolution.text.secrets import find_secrets

TOKEN = "ghp_" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
PEM = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEow1BAAKCAQEA7c3kq9Zt0\n" * 9
KEYS = [
    TOKEN,
    "AKIA" + "Q3ZT7HW2LM5XK9PD",
    "xoxb-1234567890-1234567890-a1B2c3D4e5",
    "sk-" + "aB3" * 9,
]
KEYS += ["postgres://ann:h7Tq2z@db/x", PEM + "-----END RSA PRIVATE KEY-----"]


def with_body(text):
    return skill_text("docks", prose(1) + "\n" + text + "\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            with_body("See [the map](references/map.md) and [a site](https://example.com/a.md)."),
            None,
        ),
        ("\ufeff" + skill_text("docks").replace("\n", "\r\n"), None),
        (prose(1), "frontmatter error"),
        ("---\nname: docks\ndescription: Open.\n" + prose(1), "frontmatter error"),
        ("---\nname: docks\n---\nRoute.", "frontmatter error"),
        (skill_text("docks", description='"Never closed'), "frontmatter error"),
        (skill_text("docks", description="[never closed"), "frontmatter error"),
        (skill_text("docks", description="Use when: parcels arrive"), "frontmatter warning"),
        (skill_text("docks", description="Route.\nargument-hint: [a] [b]"), "frontmatter warning"),
        (skill_text("docks").encode("utf-16"), "frontmatter error"),
        (with_body("See [the plan](references/plan.md)."), "dead_link error"),
        (with_body("See [the plan][p].\n\n[p]: <my plan.md>"), "dead_link error"),
        (with_body("Read `references/plan.md` first."), "dead_link error"),
        (with_body("Save your notes as `references/notes.md`."), "dead_link warning"),
        (with_body("Read this skill's `references/plan.md`."), "dead_link error"),
        (with_body("It is in the build skill's `references/plan.md`."), "dead_link warning"),
        (with_body("Edit `references/plan.md` at the project root."), "dead_link warning"),
        (with_body("To create a route, read `references/plan.md`."), "dead_link error"),
        (
            with_body("Save it as `references/a.md`.\n\nRead `references/a.md`."),
            "dead_link warning",
        ),
        (with_body("Follow the planner's\n`references/plan.md`."), "dead_link warning"),
        (with_body("See `references/a.md`.\n\n- `bays/references/a.md`"), "dead_link warning"),
        (with_body("```sh\nsh scripts/plan.sh\n```"), "dead_link error"),
        (with_body("Run `scripts/plan.sh`."), "dead_link error"),
        (with_body("The site must contain `scripts/plan.sh`."), "dead_link warning"),
        (with_body("Run `scripts/copied/plan.sh`."), "dead_link warning"),
        (with_body("See [the site](example.com/docs), and [more](docs.python.org)."), None),
        (skill_text("docks", description="null"), "frontmatter error"),
        (with_body(f'API_KEY = "{TOKEN[4:]}"'), "secret warning"),
        (with_body("```\n$ no-such-dock --all\nthree docks\n```"), "missing_program warning"),
        (with_body("Use `no-such-dock --all`."), "missing_program warning"),
        (with_body("Use `import this`.\n```\nthree docks\n```"), None),
        (with_body("```markdown\n- Where: `references/plan.md`\n```"), "dead_link warning"),
        (with_body("```md\n[title](some/page.md)\n```"), None),
        (with_body(f"export GITHUB_TOKEN={TOKEN}"), "secret error"),
        (with_body(PEM), "secret error"),
        (with_body(f"![x](data:image/png;base64,{'Qk9' * 30}{KEYS[1]}Qk9)"), None),
        (with_body("Use ghp_" + "x" * 36 + " or https://user:pass@example.com."), None),
        (with_body(prose(2, 400)), "oversize warning"),
        (with_body("```bash\ncd x && no-such-dock --all | sort\n```"), "missing_program warning"),
        (with_body("```bash\nX=$(git log)\ncat <<EOF\nhello there\nEOF\n# a note\n```"), None),
        (
            skill_text("docks", description="Route.\nprerequisites:\n  commands: [no-such-dock]"),
            "missing_program warning",
        ),
        (skill_text("docks", description="word " * 300), "cut_description warning"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_only_what_surely_breaks_is_an_error(tmp_path, text, expected):
    write(
        tmp_path / "skills/docks",
        {"SKILL.md": text, "references/map.md": "South.", "scripts/go.sh": "ls"},
    )

    assert kinds(tmp_path) == ([("docks", *expected.split())] if expected else [])


def test_a_key_in_a_script_is_placed_but_never_shown(tmp_path):
    files = {"SKILL.md": skill_text("docks"), "scripts/go.sh": f"set -e\nT={TOKEN}\n"}
    write(tmp_path / "skills/docks", files)

    shown = run(tmp_path, status=3).output

    assert "scripts/go.sh:2" in shown
    assert TOKEN not in shown + json.dumps(findings(tmp_path))


def test_a_key_that_a_test_signs_with_only_warns(tmp_path):
    files = {"SKILL.md": skill_text("docks"), "app/test_hook.py": PEM, "app/hook.test.js": PEM}
    write(tmp_path / "skills/docks", files)

    assert kinds(tmp_path) == [("docks", "secret", "warning")]


@settings(max_examples=40)
@given(st.sampled_from(KEYS), st.text("ab1 \n=", max_size=300), st.text("ab1 \n", max_size=300))
def test_the_quick_look_for_keys_misses_none_that_the_detectors_find(key, before, after):
    text = f"{before} {key} {after}"

    assert find_secrets(_suspect_parts(text.encode())) == find_secrets(text) != set()


def test_copies_and_rivals_are_found_but_not_one_skill_kept_for_two_agents(tmp_path):
    asked = "Review a pull request on GitHub and leave comments"
    skills = {
        ".claude/skills/one": skill_text("one", prose(1, 30)),
        ".agents/skills/one": skill_text("one", prose(1, 30)),
        "skills/two": skill_text("two", prose(2, 30)),
        "skills/copy": skill_text("copy", prose(2, 30) + "And one more line."),
        "skills/review": skill_text("review", description=asked),
        "skills/critic": skill_text("critic", description=f"Use to {asked} inline"),
    }
    write(tmp_path, {f"{folder}/SKILL.md": text for folder, text in skills.items()})

    assert [kind[:2] for kind in kinds(tmp_path)] == [
        ("copy", "duplicate"),
        ("critic", "competing_description"),
        ("review", "competing_description"),
        ("two", "duplicate"),
    ]


def test_skills_are_found_wherever_agents_look_but_not_where_they_are_put_away(tmp_path):
    looked = [
        ".github/skills",
        ".opencode/skill",
        ".cursor/skills",
        "skills/.curated",
        "packages/apps/web/admin/.claude/skills",
    ]
    away = ["skills/.archive", "skills/.hub", ".git/skills", ".venv/x", "node_modules/skills"]
    write(tmp_path, {f"{at}/s{n}/SKILL.md": "Bare." for n, at in enumerate(looked + away)})

    assert [kind[0] for kind in kinds(tmp_path)] == ["s0", "s1", "s2", "s3", "s4"]


def test_history_shows_what_is_never_loaded_and_what_keeps_failing(own_home):
    skills = own_home / ".hermes/skills"
    write(skills, {f"{name}/SKILL.md": skill_text(name) for name in ("triage", "idle", "given")})
    write(
        skills,
        {".bundled_manifest": "given:0123\n", "long/SKILL.md": skill_text("long", None, "x" * 61)},
    )
    history = HermesHistory(own_home / ".hermes")
    for number in range(10):
        history.talk(f"Route parcel {number}", skill="triage" if number else "long")
        failure = {"exit_code": 1, "output": f"unknown flag, token {TOKEN}"}
        history.call("terminal", {"command": f"gh pr merge {number} --now"}, failure)
        history.call("terminal", {"command": "git status"}, failure if number < 2 else {})

    found = {(f["skill"], f["finding"]): f["detail"] for f in findings(skills)}

    assert set(found) == {
        ("idle", "never_loaded"),
        ("long", "cut_description"),
        ("triage", "failing_command"),
    }
    assert "`gh pr merge` failed in 9 of the 9" in found["triage", "failing_command"]
    assert TOKEN not in str(found)
