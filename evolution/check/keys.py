"""Keys that were left in a skill's files."""

import re
import string
from collections.abc import Iterator

from evolution.check.edition import Edition, holds_cases
from evolution.check.finding import Finding
from evolution.domain.case import fingerprint
from evolution.text.secrets import find_secrets

_IN_A_KEY = (string.ascii_letters + string.digits + "_-").encode()
_AS_RUNS = bytes(b" a"[byte in _IN_A_KEY] for byte in range(256))
_RUN = b"a" * 20
_LOOKS_RANDOM = re.compile(rb"\d|[A-Za-z]{20}")
_OTHER_SIGNS = re.compile(rb"://[^\s/:@]{1,200}:[^\s/@]{1,200}@"), re.compile(rb"PRIVATE KEY")
_AROUND, _LONGEST_KEY = 100, 8000
_PLACEHOLDER = re.compile(
    r"(?i)x{5}|0{8}|\*{3}|\.{3}|…|[<{$\[%]|your|placeholder|redacted|changeme|[-_]here\b"
    r"|:\w*(?:pass|pwd|secret|token|key)\w*@|://(\w+):\1@"
)
_ASSIGNED = re.compile(
    r"""(?i:(?:api|access)[_-]?key|secret|token|password)["']? ?[:=] ?["']?(?!0x)"""
    r"((?=[\w+/]*[a-z])(?=[\w+/]*[A-Z])(?=[\w+/]*\d)[A-Za-z\d+/]{24,200})(?![\w+/(.-])"
)
"""A random value in no known format. Its name alone says that it is a key."""
_TEST = re.compile(r"(?:^|[/_.])(?:tests?|fixtures)[/_.]")
_MAY_BE_A_SAMPLE = re.compile(r"(?i)example|sample|dummy|fake|^eyJ|^://|^[a-z_-]+$(?<![a-z]{20})")


def secret_findings(skill: Edition) -> Iterator[Finding]:
    for name, data in skill.content.files.items():
        if b"\0" in data[:8000]:
            continue
        text = _suspect_parts(data)
        known = find_secrets(text)
        named = {value for value in _ASSIGNED.findall(text) if not any(k in value for k in known)}
        for secret in sorted(known | named):
            if (
                re.search(rf"[A-Za-z\d+/]{{40}}{re.escape(secret[:40])}", text)
                and "://" not in secret
            ):
                continue  # A chance likeness inside base64, as of an embedded image.
            is_bare_header = secret.startswith("-----") and not re.search(r"[\w+/]{20}", secret)
            if is_bare_header or _PLACEHOLDER.search(secret[:200]):
                continue
            is_sure = secret in known and not (
                _MAY_BE_A_SAMPLE.search(secret) or holds_cases(name) or _TEST.search(name)
            )
            yield skill.found(
                "secret",
                "error" if is_sure else "warning",
                f"{name} holds what looks like a key or a password. If it is real, revoke it, "
                "and have the skill read it from an environment variable.",
                file=name,
                at=secret.partition("\n")[0],
                marks=[fingerprint(secret)],
            )


def _suspect_parts(data: bytes) -> str:
    """The detectors read 2 MB a second. Every key has a long run of letters, or another sign."""
    runs, spans, end = data.translate(_AS_RUNS) + b" ", [], 0
    while (start := runs.find(_RUN, end)) >= 0:
        end = runs.index(b" ", start)
        if _LOOKS_RANDOM.search(data, start, end):
            spans.append((start - _AROUND, end + _AROUND))
    for sign, reach in zip(_OTHER_SIGNS, (0, _LONGEST_KEY), strict=True):
        spans += [(hit.start() - _AROUND, hit.end() + reach) for hit in sign.finditer(data)]
    parts, end = [], 0
    for start, stop in sorted(spans):
        parts += [b"\n" * (start > end), data[max(start, end) : stop]]
        end = max(end, stop)
    return b"".join(parts).decode(errors="replace")
