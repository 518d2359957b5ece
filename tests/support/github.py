"""A stand-in for GitHub's API, with its limits and errors, over real bare repositories."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "token-of-the-test-user"


class MockGitHub(ThreadingHTTPServer):
    """`faults` holds (status, headers, works anyway) for the next tries to open a pull request."""

    def __init__(self, project, monkeypatch):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bare = {owner: project.folder / f"{owner}.git" for owner in ("shop", "me")}
        self.pulls, self.comments, self.faults, self.calls, self.may_push = [], [], [], [], True
        self.headers = {}
        project.git("clone", "-q", "--bare", ".", str(self.bare["shop"]))
        project.git("remote", "add", "origin", str(self.bare["shop"]))
        monkeypatch.setenv("GITHUB_API_URL", self.url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        monkeypatch.setenv("GITHUB_REPOSITORY", "shop/skills")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def branches(self, owner="shop"):
        listing = ["git", "-C", self.bare[owner], "branch", "--format=%(refname:short)"]
        return subprocess.check_output(listing, text=True).split()

    def add_pull(self, head, **fields):
        number = len(self.pulls) + 1
        self.pulls.append(
            {
                "id": number,
                "number": number,
                "url": f"{self.url}/repos/shop/skills/pulls/{number}",
                "html_url": f"https://github.example/shop/skills/pull/{number}",
                "head": {
                    "ref": head.rpartition(":")[2],
                    "label": head if ":" in head else f"shop:{head}",
                },
                "state": "open",
                "merged": False,
            }
            | fields
        )
        return self.pulls[-1]

    def repository(self, owner):
        return {
            "name": "skills",
            "url": f"{self.url}/repos/{owner}/skills",
            "clone_url": str(self.bare[owner]),
            "owner": {"login": owner},
            "default_branch": "main",
            "permissions": {"push": self.may_push},
        }

    def answer(self, method, path, query, body):
        self.calls.append((method, path))
        match method, path.strip("/").split("/")[3:]:
            case "GET", []:
                return 200, self.repository("shop"), self.headers
            case "POST", ["forks"]:
                if not self.bare["me"].exists():
                    subprocess.run(
                        ["git", "clone", "-q", "--bare", *self.bare.values()], check=True
                    )
                return 202, self.repository("me")
            case "GET", ["pulls"]:
                state, head = query.get("state", "open"), query.get("head")
                found = [
                    p
                    for p in self.pulls
                    if state in ("all", p["state"]) and head in (None, p["head"]["label"])
                ]
                return 200, _page(found, query)
            case "POST", ["pulls"]:
                return self._create(body)
            case "GET", ["pulls", number]:
                return 200, self.pulls[int(number) - 1]
            case "GET", ["issues", number]:
                address = f"{self.url}/repos/shop/skills/issues/{number}"
                return 200, {"url": address, "title": "A bug", "body": "Two spaces, two dashes."}
            case "GET", ["issues", _, "comments"]:
                return 200, _page([{"id": n + 1} | c for n, c in enumerate(self.comments)], query)
            case "GET", ["pulls", _, "reviews"]:
                return 200, []
        return 404, {"message": "Not Found"}

    def _create(self, body):
        owner, _, branch = body["head"].rpartition(":")
        status, headers, works = self.faults.pop(0) if self.faults else (201, {}, True)
        if status == 403 and not headers:
            return status, {"message": "Resource not accessible by personal access token"}
        if (
            body["head"] == body["base"]
            or len(body["body"]) > 65_536
            or branch not in self.branches(owner or "shop")
        ):
            return 422, {"message": "Validation Failed"}
        if any(pull["head"]["ref"] == branch for pull in self.pulls):
            return 422, {"errors": [{"message": "A pull request already exists"}]}
        pull = works and self.add_pull(
            body["head"], title=body["title"], body=body["body"], base={"ref": body["base"]}
        )
        return status, pull if status == 201 else {"message": "scripted fault"}, headers


def _page(items, query):
    size = min(int(query.get("per_page", 30)), 100)
    start = size * (int(query.get("page", 1)) - 1)
    return items[start : start + size]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "null")
        if TOKEN in self.headers.get("Authorization", ""):
            status, reply, *headers = self.server.answer(
                self.command, address.path, dict(parse_qsl(address.query)), body
            )
        else:
            status, reply, headers = 401, {"message": "Bad credentials"}, []
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | dict(*headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
