"""Writing files safely: a failure leaves the old one intact, and a spreadsheet runs no formula from a CSV cell."""

import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SCRATCH = ".partial-"


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A write that fails in this block names `path`. A full disk would name nothing, or a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno is None or (error.filename and _SCRATCH not in str(error.filename)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block ends without an error.

    A file that is replaced keeps its permissions, and every link to it leads to the new contents.
    """
    target = Path(os.path.realpath(os.path.expanduser(path)))
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = target.with_name(_SCRATCH + uuid.uuid4().hex[:8])
    with naming(Path(path)):
        # On Windows, a file made in a private folder, such as tempfile's, stays private after it is moved out.
        folder.mkdir(mode=0o777 if sys.platform == "win32" else 0o700)
        try:
            scratch = folder / Path(path).name
            yield scratch
            _move(scratch, target)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _move(scratch: Path, target: Path) -> None:
    if not target.exists():
        scratch.replace(target)
        return
    old = target.stat()
    if old.st_nlink > 1:  # a rename would leave the file's other names with the old contents
        contents = scratch.read_bytes()
        scratch.unlink()  # so that the disk has room for the write
        target.write_bytes(contents)
        return
    if sys.platform != "win32":
        with suppress(OSError):  # only a member of a group may give it a file
            os.chown(scratch, -1, old.st_gid)
    shutil.copymode(target, scratch)
    scratch.replace(target)


_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_text(value: str) -> str:
    """`value`, behind an apostrophe if a spreadsheet would take it for a formula. A number such as -1 is left alone."""
    risky = value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky and not _NUMBER.fullmatch(value) else value
