"""Find the tools: in a Hermes checkout, in an MCP server, or in one JSON or Python file."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from evolution.agents.hermes.install import usual_checkouts
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.system import checkout
from evolution.system.committed import read_committed
from evolution.system.folders import LITTER
from evolution.tools.in_python import stripped_sentences
from evolution.tools.schema import Tool
from evolution.tools.target import ToolsTarget, is_python, tools_in

MAX_FILE_BYTES = 10 * 2**20
_USUAL_FILE = "tools.json"
_TOOLSETS, _ASSEMBLER = "toolsets.py", "model_tools.py"
_MAY_HOLD_A_TOOL = re.compile(
    rb"""["'](?:parameters|inputSchema|input_schema)["']\s*:|registry\.register\("""
)
_USES_MCP = re.compile(rb"(?:from|import) (?:fast)?mcp\b|@[\w.]+\.tool\b")
_NO_SERVER = re.compile(r"\.|test_|(?:tests?|venv|site-packages|node_modules|build)$")


def load(file: str | None, repo: Path | None, only: Sequence[str], note: Note) -> ToolsTarget:
    """In git, the committed version: that is what the branch will differ from."""
    place = _file(file, repo) if file else _usual_place(repo)
    target = _in_folder(place, note) if place.is_dir() else _in_file(place, note)
    for name in only:
        if name not in target.homes:
            raise InputError(f"--tool: {no_such_tool(name, target.homes)}")
    return replace(target, only=tuple(only))


def no_such_tool(name: str, known: Collection[str]) -> str:
    near = [other for other in known if other.lower() == name.lower()]
    near = near or get_close_matches(name, known, 3)
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    return f"no tool on offer is named {name!r}.{hint} `evolve tools --list` lists them."


def _file(file: str, repo: Path | None) -> Path:
    for start in [*([repo.expanduser()] if repo else []), Path.cwd()]:
        if (path := start / Path(file).expanduser()).exists():
            return path.resolve()
    raise InputError(f"{file} does not exist. Give a JSON file of tools, or a Python file.")


def _usual_place(repo: Path | None) -> Path:
    here = Path.cwd()
    project = next((p for p in (here, *here.parents) if (p / ".git").exists()), here)
    usual = [*usual_checkouts(), project]
    named = repo or os.environ.get("HERMES_AGENT_REPO")
    places = [Path(named).expanduser()] if named else list(dict.fromkeys(usual))
    for place in places:
        if (place / _USUAL_FILE).is_file() and not (place / _ASSEMBLER).exists():
            return (place / _USUAL_FILE).resolve()
        is_project = named or (place / ".git").exists()  # Not a whole home folder, by chance.
        if (place / "tools").is_dir() or (is_project and _server_files(place)):
            return place.resolve()
    raise InputError(
        f"No tools/ folder, MCP server or {_USUAL_FILE} is in {', '.join(map(str, places))}. "
        "Point --repo at a Hermes checkout, or name a JSON or Python file: evolve tools FILE"
    )


def _in_file(path: Path, note: Note) -> ToolsTarget:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of 10 MB. Check that it is the right file.")
    found = checkout.repository_of(path.parent)
    if found:
        origin, name = replace(found, prefix=""), found.prefix + path.name
        base = read_committed(origin, [name])
    if not found or name not in base.files:
        origin, name = Origin(path.parent), path.name
        base = Candidate({name: path.read_bytes()})
    try:
        names = [tool.name for tool in tools_in(name, base.files[name])]
    except ValueError as error:
        example = '[{"name": "search", "description": "Search the web."}]'
        advice = "Mend it." if is_python(name) else f"Give UTF-8 JSON like {example}"
        raise InputError(f"Cannot read the tools in {path}: {error}. {advice}") from None
    if twice := [tool for tool, times in Counter(names).items() if times > 1]:
        raise InputError(f"{path} has two tools named {twice[0]!r}. Rename one.")
    if not names:
        raise InputError(f"{path} defines no tool. Each needs a name and a description.")
    _say_what_is_read(origin, base, path, note)
    return ToolsTarget(path.stem, origin, base, dict.fromkeys(names, name))


def _in_folder(folder: Path, note: Note) -> ToolsTarget:
    served = [] if (folder / _ASSEMBLER).exists() else _server_files(folder)
    origin, sources = _sources(folder, served)
    found = _offered(sources, list(_defined(sources, served, note)), served)
    homes: dict[str, str] = {}
    # A tool may be registered in one file and described in another.
    for tool, path in sorted(found, key=lambda entry: not entry[0].text):
        if homes.setdefault(tool.name, path) != path and path in served:
            note(f"{tool.name} in {path} is left out: {homes[tool.name]} has a tool of that name.")
    if not homes:
        raise InputError(
            f"No tool is defined in {folder}. A tool is a function under `@mcp.tool()`, or a dict "
            "in tools/ with `name`, `description` and `parameters`. For a JSON file, run: "
            "evolve tools FILE"
        )
    files = {path: sources.files[path] for _, path in found if path in homes.values()}
    base = Candidate(files, sources.executable.intersection(files))
    _say_what_is_read(origin, base, folder, note)
    try:
        stripped = stripped_sentences(sources.files.get(_ASSEMBLER, b""))
    except ValueError as error:
        raise InputError(f"Cannot parse {folder / _ASSEMBLER}: {error}. Mend it.") from None
    kept = [text for text in stripped if any(text in tool.text for tool, _ in found)]
    return ToolsTarget("descriptions", origin, base, homes, kept=kept)


def _server_files(folder: Path) -> list[str]:
    """The Python files below `folder`, but for tests, that may hold an MCP server's tools."""
    found = []
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _NO_SERVER.match(name)]
        for path in (Path(above, name) for name in names if not _NO_SERVER.match(name)):
            if path.suffix == ".py" and path.is_file() and _USES_MCP.search(path.read_bytes()):
                found.append(path.relative_to(folder).as_posix())
    return found


def _defined(sources: Candidate, served: list[str], note: Note) -> Iterator[tuple[Tool, str]]:
    for path in sorted(sources.files, key=lambda path: (path.startswith("plugins/"), path)):
        is_module = "/" in path and path.endswith(".py")
        if path in served or (is_module and _MAY_HOLD_A_TOOL.search(sources.files[path])):
            try:
                yield from ((tool, path) for tool in tools_in(path, sources.files[path]))
            except ValueError as error:
                note(f"{path} is left out, because it cannot be parsed: {error}.")


def _offered(
    sources: Candidate, defined: list[tuple[Tool, str]], served: list[str]
) -> list[tuple[Tool, str]]:
    """Leaves out schemas that nothing registers, and plugins that Hermes does not load itself."""
    toolsets = sources.files.get(_TOOLSETS, b"").decode(errors="replace")
    in_a_toolset = set(re.findall(r"""["'](\w+)["']""", toolsets))
    in_use = in_a_toolset | {tool.name for tool, _ in defined if tool.is_registered}

    def is_offered(name: str, path: str) -> bool:
        if path.startswith("tools/"):
            return name in in_use or not toolsets
        manifest = "/".join([*path.split("/")[:2], "plugin.yaml"])
        return name in in_a_toolset and manifest in sources.files

    return [(tool, path) for tool, path in defined if path in served or is_offered(tool.name, path)]


def _sources(folder: Path, served: list[str]) -> tuple[Origin, Candidate]:
    if origin := checkout.repository_of(folder):
        wanted = ["tools", "plugins", _TOOLSETS, _ASSEMBLER, *served]
        sources = read_committed(origin, wanted)
        if sources.files:
            return origin, sources
    patterns = ("tools/**/*.py", "plugins/**/*.py", "plugins/*/plugin.yaml", _TOOLSETS, _ASSEMBLER)
    paths = [path.relative_to(folder) for pattern in patterns for path in folder.glob(pattern)]
    paths += map(Path, served)
    files = {p.as_posix(): (folder / p).read_bytes() for p in paths if LITTER.isdisjoint(p.parts)}
    return Origin(folder), Candidate(files)


def _say_what_is_read(origin: Origin, base: Candidate, place: Path, note: Note) -> None:
    if origin.commit is None:
        note(f"{place.name} is not committed to git, so a result comes as a patch, not a branch.")
    elif checkout.has_uncommitted_changes(origin, list(base.files)):
        note("The tools have uncommitted changes. They are left out until you commit them.")
