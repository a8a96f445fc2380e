"""Writing a file so that a full disk or a kill leaves the old one."""

import os
from collections.abc import Iterable
from pathlib import Path


def write_whole(path: Path, parts: Iterable[str | bytes]) -> int:
    """Replace the file in one step, and return the number of parts. A link stays a link."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, count = path.with_name(f".draft-{os.getpid()}.tmp"), 0
    try:
        with draft.open("wb") as file:
            for part in parts:
                file.write(part.encode() if isinstance(part, str) else part)
                count += 1
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        if error.filename not in {None, str(draft)}:
            raise
        raise OSError(f"{path} was left as it was: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)
    return count
