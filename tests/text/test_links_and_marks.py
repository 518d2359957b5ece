import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolution.text.links import dead_links
from evolution.text.masks import unmasked
from evolution.text.placeholders import lost_placeholders
from evolution.text.secrets import REMOVED, scrub

THERE = {"references", "references/a b.md", "references/rota.md", "assets", "../other/SKILL.md"}


@pytest.mark.parametrize(
    ("text", "dead"),
    [
        ("[x](references/gone.md#top)", ["references/gone.md"]),
        ("![x](map.png) [y][z]\n\n[z]: notes.md", ["map.png", "notes.md"]),
        (
            "Read `references/gone.md`, then assets/gone.png.",
            ["references/gone.md", "assets/gone.png"],
        ),
        ("```sh\npython ${HERMES_SKILL_DIR}/scripts/go.py\n```", ["scripts/go.py"]),
        ("[x](references/a%20b.md) [y](./references/rota.md) [z](../other/SKILL.md)", []),
        ("[x](https://a.example/b.md) [y](#top) [title](url) `[z](gone.md)`", []),
        ("Run scripts/test.sh, and read references/<name>.md or docs/references/x.md", []),
    ],
)
def test_a_link_is_dead_only_if_it_names_a_file_that_should_be_there(text, dead):
    assert dead_links("SKILL.md", text, THERE.__contains__) == dead


def test_a_supporting_file_may_link_from_its_own_folder_or_the_skills():
    text = "[a](rota.md) [b](references/rota.md) [c](gone.md)"
    assert dead_links("references/x.md", text, THERE.__contains__) == ["gone.md"]


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("Dock for $ARGUMENTS.", "Dock for it.", ["$ARGUMENTS"]),
        ("```sh\ncd ${HERMES_SKILL_DIR}\n```", "cd here", ["${HERMES_SKILL_DIR}"]),
        ("Greet {name}, %(who)s.", "Greet {customer}.", ["%(who)s", "{name}"]),
        ("Move $1 to $2.", "Move $1 to $20.", ["$2"]),
        ("Status: !`git status`", "Status: clean", ["!`git status`"]),
        ("```\nDear {{ name }}\n```", "Dear you", ["{{ name }}"]),
        ("Dear {{ name }}", "Hello {{name}}", []),
        *(
            (f"Tell {mark} now.", "Tell them now.", [mark])
            for mark in (
                *("{0}", "{sum:.2f}", "{first-name}", "{who!r}", "%s", "${WHO:-you}", "<<WHO>>"),
                *("{{ users[0] }}", "{{ who | default('you') }}", "{{#if vip}}", "{% if vip %}"),
                *("{{ .Name }}", "<%= who %>", "$first_name", "__FIRST_NAME__", "{größe}"),
            )
        ),
        ('Reply {"a": 1}, {{"a": 1}} or {a: 1}. __NOTE__: 5%s, <b>', "Reply.", []),
        ("The fee is $5, or $1.50.", "The fee is $7.", []),
        ("```bash\ngh api repos/{owner}/${REPO}\n```", "Use gh.", []),
    ],
)
def test_a_placeholder_is_told_from_a_price_and_from_code(old, new, lost):
    assert lost_placeholders(old, new) == lost


KEY = "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----"
LINES = [f"Example {n}: `Authorization: Bearer example-token-0000-1111-222{n}`" for n in range(3)]


@given(st.permutations([*LINES, f"A sample key:\n{KEY}", f"Logs show {REMOVED} here.", "A rule."]))
def test_lines_that_were_only_moved_get_their_secrets_back(moved):
    old = "\n".join([*LINES, f"A sample key:\n{KEY}", f"Logs show {REMOVED} here."])
    new = "\n".join(moved)
    assert unmasked(old, scrub(new)) == new


def test_a_mask_from_elsewhere_is_given_no_secret():
    assert unmasked(LINES[0], f"Log in with {REMOVED}.") == f"Log in with {REMOVED}."
