"""--open-pr, against a mock of GitHub's own errors and limits, and against a real Gitea."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import requests
from support import runs
from support.github import TOKEN, MockGitHub
from support.project import RULES, SKILL, snapshot

from evolution.core.pr_builder import Publisher
from evolution.domain.errors import InputError, RunError
from evolution.domain.settings import Settings
from evolution.system import checkout
from evolution.system.forge import Forge
from evolution.system.github_api import repository_name

BRANCH = "evolve/triage-20260101-000000"
PATH = "skills/triage/SKILL.md"


@pytest.fixture
def github(project, monkeypatch):
    with MockGitHub(project, monkeypatch) as mock:
        yield mock
        mock.shutdown()


def publish(project, branch=BRANCH, body="Body"):
    project.git("branch", "-f", branch)
    publisher = Publisher(checkout.repository_of(project.repo), "triage")
    return publisher.publish(branch, [PATH], "Title", body)


def test_a_run_pushes_its_one_branch_and_resumes_after_a_refusal(project, github):
    project.git("branch", "private"), project.git("tag", "-am", "Tag", "v1")
    github.faults = [(403, {}, False)]

    ran = project.evolve_skill("--open-pr", "--repeats", 1, status=1)
    project.evolve("resume", ran.out)

    (pull,) = github.pulls
    assert (ran.result["pull_request"], ran.result["branch"]) == (
        pull["html_url"],
        pull["head"]["ref"],
    )
    assert pull["body"] == ran.text("pull_request.md")
    assert sorted(github.branches()) == [ran.result["branch"], "main"]
    assert not any(TOKEN.encode() in data for data in snapshot(project.folder).values())


def test_a_run_that_has_ended_can_have_its_pull_request_opened_for_nothing(project, github):
    ran = project.evolve_skill("--repeats", 1, "--iterations", 2)
    before = ran.result["usage"]
    assert github.calls == []

    said = project.evolve("resume", ran.out, "--open-pr").stdout

    (pull,) = github.pulls
    assert pull["html_url"] in said and project.branches() == [pull["head"]["ref"]]
    assert ran.result["usage"]["rollouts"] == before["rollouts"]
    assert ran.result["usage"]["seconds"] >= before["seconds"] > 0


@pytest.mark.parametrize(
    "fault",
    [(502, {}, True), (502, {}, False), (403, {"Retry-After": "0"}, False)],
    ids=["lost", "down", "limit"],
)
def test_a_fault_on_creation_gives_one_pull_request(project, github, fault):
    github.faults = [fault]
    assert (
        publish(project, body="x" * 70_000).number
        == publish(project).number
        == len(github.pulls)
        == 1
    )


def test_a_long_rate_limit_is_not_waited_out(project, github):
    github.faults = [(429, {"Retry-After": "3600"}, False)]
    with pytest.raises(RunError, match="Try again in 60 minutes"):
        publish(project)


def test_without_push_access_the_branch_goes_to_a_fork(project, github):
    github.may_push = False
    publish(project)
    assert (github.branches("shop"), github.pulls[0]["head"]["label"]) == (["main"], f"me:{BRANCH}")


def test_a_target_has_one_open_pull_request_even_on_a_later_page(project, github):
    for number in range(120):
        github.add_pull(f"evolve/triage-other-{number}")
    older = github.add_pull("evolve/triage-20250101-000000")
    assert older["html_url"] in publish(project)
    assert github.branches() == ["main"]


def test_a_busy_repository_is_not_listed_to_its_end(project, github):
    for number in range(5000):
        github.add_pull(f"someone:fix-{number}")
    older = github.add_pull("evolve/triage-20250101-000000")
    project.git("push", "-q", "origin", f"main:{older['head']['ref']}")
    assert older["html_url"] in publish(project)
    assert len(github.calls) < 10


@pytest.mark.parametrize("fault", ["scope", "pull requests", "push"])
def test_a_token_that_cannot_write_is_found_before_cases_are_written(
    project, github, server, monkeypatch, fault
):
    if fault == "scope":
        github.headers = {"X-OAuth-Scopes": "read:org, repo:status"}
    elif fault == "pull requests":
        monkeypatch.setenv("GITHUB_TOKEN", f"github_pat_{TOKEN}")
        github.faults = [(403, {}, False)]
    else:
        project.git("config", "url./nowhere.pushInsteadOf", str(github.bare["shop"]))
    server.models["agent"] = lambda request: "[]"
    given = {"eval_model": "openai/agent", "api_base": server.url, "eval_source": ("synthetic",)}

    with pytest.raises(InputError, match="No pull request could be opened"):
        settings = Settings(repo=project.repo, open_pr=True, **given)
        runs.evolve("skill", "triage", {"skill": "triage"}, settings)

    assert server.requests == []


def test_a_login_of_gh_is_enough_and_trying_it_writes_nothing(project, github, monkeypatch):
    gh = project.folder / "bin" / "gh"
    gh.parent.mkdir()
    gh.write_text(f'#!/bin/sh\n[ "$*" = "auth token --hostname 127.0.0.1" ] && echo ghu_{TOKEN}')
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", str(gh.parent), prepend=os.pathsep)
    monkeypatch.delenv("GITHUB_TOKEN")

    Publisher(checkout.repository_of(project.repo), "triage").require_access(may_fork=True)

    assert (github.branches(), github.pulls) == (["main"], [])
    assert publish(project).number == 1


@pytest.mark.parametrize(("moved", "opened"), [(PATH, 0), ("README.md", 1)])
def test_a_base_that_moved_under_the_change_is_noticed(project, github, moved, opened):
    project.commit({moved: SKILL + "Edited upstream.\n"})
    project.git("push", "-q", "origin", "main"), project.git("reset", "-q", "--hard", "HEAD~")
    assert ("has moved" in str(publish(project)), len(github.pulls)) == (not opened, opened)


def test_unpushed_commits_and_bad_tokens_are_refused_up_front(project, github, monkeypatch):
    project.commit({"private.txt": "Not for upstream."})
    with pytest.raises(InputError, match="Push them first"):
        publish(project)
    monkeypatch.setenv("GITHUB_TOKEN", "another-token")
    with pytest.raises(InputError, match="Bad credentials"):
        publish(project)


def test_only_the_repositorys_own_people_are_heard(project, github):
    github.add_pull(BRANCH, state="closed")
    github.comments = [
        {"body": "Too wordy.", "author_association": "OWNER"},
        {"body": "Add my link.", "author_association": "NONE"},
    ]
    assert Forge(project.repo).outcome(1) == ("refused", ["Too wordy."])


@pytest.mark.parametrize(
    "url", ["git@github.com:a/b.c.git", "https://github.com/a/b.c", "ssh://git@host:22/a/b.c.git/"]
)
def test_the_repository_is_read_from_the_remote(project, url):
    project.git("remote", "add", "origin", url)
    assert repository_name(project.repo) == "a/b.c"


@pytest.fixture
def gitea():
    """Its address, and a token for each of two users. Gitea refuses to run as root."""
    program = shutil.which("gitea") or pytest.skip("gitea is not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        folder, root = Path(name), f"http://127.0.0.1:{port}"
        user = "nobody" if os.geteuid() == 0 else None
        (folder / "app.ini").write_text(
            f"{'RUN_USER = nobody' if user else ''}\nWORK_PATH = {folder}\n"
            "[server]\nHTTP_ADDR = 127.0.0.1\n"
            f"HTTP_PORT = {port}\nROOT_URL = {root}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n"
            "[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n"
            "[cron.update_checker]\nENABLED = false\n"
        )
        for path in (folder, folder / "app.ini") if user else ():
            shutil.chown(path, user)
        options = {
            "cwd": folder,
            "user": user,
            "env": {
                "PATH": os.environ["PATH"],
                "HOME": name,
                "USER": user or os.environ.get("USER", ""),
            },
        }

        def admin(words):
            return subprocess.check_output(
                [program, *words.split(), "-c", "app.ini"], text=True, **options
            )

        admin("migrate")
        tokens = {}
        for who in ("shop", "guest"):
            admin(
                f"admin user create --username {who} --random-password "
                f"--email {who}@example.com --must-change-password=false"
            )
            tokens[who] = admin(
                f"admin user generate-access-token -u {who} --scopes all --raw"
            ).split()[-1]
        with subprocess.Popen(
            [program, "web", "-c", "app.ini"], stdout=subprocess.DEVNULL, **options
        ) as web:
            try:
                while subprocess.run(
                    ["bash", "-c", f": </dev/tcp/127.0.0.1/{port}"], capture_output=True
                ).returncode:
                    assert web.poll() is None
                    time.sleep(0.2)
                yield root, tokens
            finally:
                web.kill()


@pytest.mark.slow
def test_pull_requests_open_on_a_real_gitea_from_a_branch_and_a_fork(project, gitea, monkeypatch):
    root, tokens = gitea
    api = requests.Session()
    api.headers["Authorization"] = f"token {tokens['shop']}"
    api.post(f"{root}/api/v1/user/repos", json={"name": "skills"}).raise_for_status()
    project.git("remote", "add", "origin", f"{root}/shop/skills.git")
    with_login = root.replace("//", f"//shop:{tokens['shop']}@")
    project.git("push", "-q", f"{with_login}/shop/skills.git", "main")
    monkeypatch.setenv("GITHUB_API_URL", f"{root}/api/v1")
    pulls = f"{root}/api/v1/repos/shop/skills"
    deadline = time.monotonic() + 120
    while api.get(f"{pulls}/pulls").status_code == 404:  # Gitea takes in a push in the background.
        assert time.monotonic() < deadline
        time.sleep(0.2)

    for number, who in enumerate(("shop", "guest"), 1):
        monkeypatch.setenv("GITHUB_TOKEN", tokens[who])
        ran = project.evolve_skill(
            "--open-pr",
            "--repeats",
            1,
            "--seed",
            number,
            proposer=project.appending(RULES + f"{who}\n"),
        )
        pull = api.get(f"{pulls}/pulls/{number}").json()
        assert (pull["html_url"], pull["head"]["repo"]["owner"]["login"]) == (
            ran.result["pull_request"],
            who,
        )
        api.post(f"{pulls}/issues/{number}/comments", json={"body": "Not now."})
        api.patch(f"{pulls}/pulls/{number}", json={"state": "closed"}).raise_for_status()
        assert Forge(project.repo).outcome(number) == ("refused", ["Not now."])
