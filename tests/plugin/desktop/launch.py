"""Run a script inside a real QGIS desktop, with the plugin installed from its zip: launch.py SCRIPT FOLDER

Start it with QGIS's own Python. FOLDER holds the zip and `bin/crackgis`, and gets a throw-away profile.
"""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
_SECONDS_BEFORE_GIVING_UP = 3000


def launch(script, folder):
    profile = folder / "profiles" / "default"
    (profile / "QGIS").mkdir(parents=True)
    shutil.copy(HERE / "QGIS3.ini", profile / "QGIS")
    with zipfile.ZipFile(next(folder.glob("*.zip"))) as archive:
        archive.extractall(profile / "python" / "plugins")
    start = folder / "start.py"
    start.write_text(f"import sys; sys.path.insert(0, {str(HERE)!r}); import desk; desk.run({str(script)!r})")

    environment = {
        **os.environ,
        "HOME": str(folder),
        "PATH": os.pathsep.join([str(folder / "bin"), str(Path(sys.executable).parent), os.defpath]),
        "QT_QPA_PLATFORM": "xcb",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    command = [*_without_network(), "xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24"]
    command += ["timeout", _SECONDS_BEFORE_GIVING_UP, "qgis", "--nologo", "--noversioncheck"]
    command += ["--profiles-path", folder, "--code", start]
    return subprocess.run(list(map(str, command)), env=environment, cwd=folder).returncode


def _without_network():
    """Where the system allows it. Otherwise the settings in QGIS3.ini keep the desktop quiet."""
    command = ["unshare", "--net"]
    allowed = (
        shutil.which("unshare") and not subprocess.run([*command, "true"], capture_output=True).returncode
    )
    return command if allowed else []


if __name__ == "__main__":
    sys.exit(launch(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()))
