"""The real small model, through llama.cpp."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.local_model]


def test_a_wheel_runs_the_demo_to_a_proven_gain_from_an_empty_folder(project):
    """The wheel's own files come first on the path, so what it lacks cannot be found."""
    checkout, site = Path(__file__).parents[2], project.folder / "site"
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--target",
        site,
        checkout,
    ]
    subprocess.run(install, check=True)
    out = project.new_path("out")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site))
        ran = project.evolve("demo", "--seed", 0, out=out)

    assert ran.verdict == ("improved", None)
    assert ran.result["proof"]["gain"] >= 0.1
    shown = ["git", "show", f"{ran.result['branch']}:skills/library-desk/SKILL.md"]
    assert subprocess.check_output(shown, cwd=out / "repo").decode() == ran.text(
        "candidate/SKILL.md"
    )
