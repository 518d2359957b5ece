"""Exact copies of files and folders, with their links and git history."""

import hashlib
import io
import os
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path

from evolution.domain.errors import CallError
from evolution.system.folders import MAX_FOLDER_BYTES

MAX_COPIED_FILES = 10_000


def digest_of(source: Path) -> str:
    """Of names, content and modes. Raises ValueError past the limits, and OSError."""
    digest, total_bytes = hashlib.sha256(), 0
    for number, path in enumerate(below(source)):
        total_bytes += (status := path.lstat()).st_size
        if total_bytes > MAX_FOLDER_BYTES or number > MAX_COPIED_FILES:
            raise ValueError(
                f"it is over the limit of {MAX_FOLDER_BYTES // 2**20} MB or {MAX_COPIED_FILES:,} "
                "files, and every rollout gets a copy"
            )
        if path.is_symlink():
            content = os.fsencode(path.readlink())
        elif path.is_file() or path.is_dir():
            content = path.read_bytes() if path.is_file() else b"/"
        else:
            raise ValueError(f"{path.name} is neither a file nor a folder")
        header = path.relative_to(source).as_posix(), status.st_mode & 0o100, len(content)
        digest.update(ascii(header).encode() + content)
    return digest.hexdigest()[:16]


def copy(source: Path, to: Path) -> None:
    """Links stay links, and the copy can be written to even if the source cannot."""
    for path in below(source):
        made = to / path.relative_to(source)
        made.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():
            made.symlink_to(path.readlink())
        elif path.is_dir():
            made.mkdir(exist_ok=True)
        else:
            shutil.copyfile(path, made)
            made.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)


def below(path: Path) -> Iterator[Path]:
    """It, and all that it holds. No link is followed."""
    yield path
    if path.is_dir() and not path.is_symlink():
        for inner in sorted(path.iterdir()):
            yield from below(inner)


def packed(folder: Path) -> bytes:
    """To send to another machine."""
    total_bytes = 0

    def counted(member: tarfile.TarInfo) -> tarfile.TarInfo:
        nonlocal total_bytes
        if (total_bytes := total_bytes + member.size) > 2 * MAX_FOLDER_BYTES:
            raise CallError(f"the rollout's folder is over {2 * MAX_FOLDER_BYTES // 2**20} MB")
        return member

    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.add(folder, ".", filter=counted)
    return data.getvalue()


def unpack(data: bytes, folder: Path) -> None:
    """In place of what the folder holds. Pipes, and links that lead out, are left behind."""

    def harmless(member: tarfile.TarInfo, to: str) -> tarfile.TarInfo | None:
        try:
            return tarfile.data_filter(member, to)
        except tarfile.FilterError:
            return None

    shutil.rmtree(folder)
    folder.mkdir(mode=0o700)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        archive.extractall(folder, filter=harmless)
