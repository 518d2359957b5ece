"""report.html and trends.html, in a real browser, and the text of the pull request."""

import re
import shutil
import time

import pytest
from markdown_it import MarkdownIt
from support.project import AGENT, cases
from support.uses import record_uses

from evolution.system.folders import state_home

HOSTILE = "<script>document.title='ran'</script><img src=x onerror=alert(1)> `tick` @octocat"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# The first edit is refused. Each other adds one rule: glass's at the top, and the rest below.
_PROPOSER = """
import json, os
evidence, text = json.load(open(os.environ["EVOLVE_EVIDENCE"])), open("SKILL.md").read()
failed = min((e for e in evidence if e["score"] < 1), key=lambda e: e["task_input"])
rule = f"{{failed['task_input'].split()[0]}} goes to {{failed['feedback'].split()[-1]}} "
rule += {hostile!r} + "\\n"
if not os.path.exists({mark!r}):
    open({mark!r}, "w"), open({hostile!r}.replace("/", "") + ".md", "w").write("x")
elif rule.startswith("glass"):
    text = text.replace("# Steps\\n", "# Steps\\n" + rule)
else:
    text += rule
open("SKILL.md", "w").write(text)
"""


@pytest.fixture
def report(project):
    project.commit({"skills/triage/SKILL.md": project.skill.read_text() + "\nBe brief.\n" * 5})
    project.write_cases(cases(train=40, val=8, holdout=12))
    (wrong := project.folder / "wrong").write_text(HOSTILE + " " + "x" * 300)
    source = _PROPOSER.format(hostile=HOSTILE, mark=str(project.folder / "mark"))
    return project.evolve_skill(
        *("--optimizer", "gepa", "--iterations", 5, "--repairs", 0, "--repeats", 1, "--workers", 1),
        agent=f"({AGENT}) | grep . || cat {wrong}",
        proposer=project.python(source),
    )


def test_no_holdout_case_is_shown_and_the_pull_request_keeps_text_as_text(report):
    page, body = report.text("report.html"), report.text("pull_request.md")
    assert "number 0000" in page and "number 0047" in page
    assert not any(f"number {number:04}" in page + body for number in range(48, 60))

    assert report.result["bytes"]["after"] > 300  # Three edits went into it, and none was rejected.
    assert "- Edit" not in body

    rendered = MarkdownIt("commonmark").enable("table").render(body)
    outside_the_diff = re.sub(r"<pre>.*?</pre>", "", rendered, flags=re.DOTALL)
    for part in (rendered, outside_the_diff):
        assert "&lt;script&gt;" in part and "`tick`" in part and "octocat" in part
    assert not re.search("<script|<img|@octocat", rendered)


@pytest.mark.slow
def test_both_pages_work_offline_at_any_width_and_keep_text_as_text(project, report, own_home):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    for week in range(5):
        record_uses(own_home, "<b>triage", time.time() - week * 7 * 86_400, good=6, corrected=week)
    project.evolve("monitor", "--weekly-runs", 0)

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=_QUIET).new_page()
        asked, backgrounds = [], set()
        page.on("request", lambda request: asked.append(request.url))
        for path in (state_home() / "trends.html", report.out / "report.html"):
            for width, scheme in ((1200, "light"), (1200, "dark"), (360, "light"), (360, "dark")):
                page.set_viewport_size({"width": width, "height": 800})
                page.emulate_media(color_scheme=scheme)
                page.goto(path.as_uri())
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                assert page.locator("script, img, b").count() == 0
                assert page.locator(".plot circle").count() >= 2
                backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))

        assert len(backgrounds) == 2 and all(url.startswith("file:") for url in asked)
        check_every_part(page, report.result)


def check_every_part(page, result):
    def under(heading):
        return page.locator(f"h2:text-is('{heading}') + *").inner_text()

    assert page.inner_text("h1") == result["summary"]
    drawn = page.locator("figure text").all_text_contents()
    assert all(f"{100 * result['proof'][end]:+.1f}" in drawn for end in ("gain", "low", "high"))

    top, bottom = page.locator(".panel:has(.hunk)").all()
    assert f"glass goes to south {HOSTILE}" in top.inner_text()
    assert top.locator(".evidence q").inner_text().startswith("glass in parcel")
    examples = bottom.locator(".evidence q").all_inner_texts()
    assert examples and not any(example.startswith("glass") for example in examples)

    assert "validation score" in under("Score against cost")
    assert all(word in under("Lineage") for word in ("refused", "built on", "went to the proof"))
    looks = "e => getComputedStyle(e).backgroundColor"
    cells = (page.locator(f".cells i.{kind}").first for kind in ("pass", "fail", "none"))
    assert len({cell.evaluate(looks) for cell in cells}) == 3

    before, after = page.locator(".sides").first.locator(".panel").all()
    assert HOSTILE in before.inner_text() and "100.0%" in after.inner_text()
    assert before.bounding_box()["y"] == after.bounding_box()["y"]
    assert "boundary" in under("Rejected variants")
    assert all(role in under("Spending") for role in ("agent", "proposer"))


def test_a_few_training_cases_that_were_picked_for_failing_give_no_score(project):
    project.write_cases(cases(train=60))

    result = project.evolve_skill("--iterations", 1).result

    assert result["verdict"] == "improved"
    assert result["scores"]["train"] == {"cases": 60, "before": None, "after": None}


def test_a_finalist_whose_validation_stopped_early_is_on_the_chart(project):
    project.write_cases(cases(val=24))

    result = project.evolve_skill("--iterations", 1).result

    assert result["scored_on"]["val"] < 12
    assert [variant["val"] for variant in result["lineage"]] == [1]
