"""Files that live as long as the tasks that need them, on any scheduler of one machine."""

import errno
import os
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedRandom
from pathlib import Path
from typing import Any

import dask


class ScratchFile:
    """It owns one name of a file, and removes that when Dask drops it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.remove = weakref.finalize(self, _remove, path)

    @classmethod
    def create(cls) -> "ScratchFile":
        folder = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        os.makedirs(folder, exist_ok=True)
        path = _new_name(Path(folder))
        Path(path).touch(0o600, exist_ok=False)
        return cls(path)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy in another process gets a name of its own, so the last to go frees the space.
        link = _new_name(Path(self.path).parent)
        with self._explained():
            os.link(self.path, link)
        return ScratchFile, (link,)

    @contextmanager
    def open(self) -> Iterator[BufferedRandom]:
        with self._explained(), open(self.path, "r+b") as file:
            yield file

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise FileNotFoundError(
                f"the temporary file {self.path} is gone, or on another machine. On a cluster, "
                "make the Client before calling xsmooth"
            ) from error
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise OSError(
                error.errno,
                f"the disk of {Path(self.path).parent} is full. Whole series are gathered there, "
                "which takes the size of the data and of each result; free some space, or name "
                "another folder with dask.config.set({'temporary-directory': ...})",
            ) from error


def _new_name(folder: Path) -> str:
    return str(folder.absolute() / f"xsmooth-{uuid.uuid4().hex}")


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
