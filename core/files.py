"""Writing a file whole, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydrofix.core.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which takes the file's place unless the block fails."""
    check_writable(path)
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise UserError(f"Cannot write to {path}, which is not a plain file. Give another name.")
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"Cannot write {path}. Check that its folder exists, and is yours to use.")
