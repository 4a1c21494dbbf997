"""Whether a program has a file open. One that only views a GeoPackage holds no lock and leaves no sign."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_SHARING_VIOLATION = 32


def is_in_use(path: Path) -> bool:
    """Windows knows of every program, also on a share's other machines. Elsewhere, the user's own count."""
    path = path.resolve()
    if sys.platform == "win32":
        try:
            path.rename(path)
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        return False
    if sys.platform == "darwin":
        return bool(subprocess.run(["/usr/sbin/lsof", "-t", "--", path], capture_output=True).stdout)
    return any(_holds(process, path) for process in Path("/proc").glob("[0-9]*"))


def _holds(process: Path, path: Path) -> bool:
    """A file that was deleted under QGIS counts too: its edits would go to the next file of that name."""
    with suppress(OSError), os.scandir(process / "fd") as handles:
        for handle in handles:
            with suppress(OSError):
                target = Path(handle).readlink()
                if str(target) == f"{path} (deleted)" or (target.name == path.name and path.samefile(handle)):
                    return True
    return False
