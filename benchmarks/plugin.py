"""Time the QGIS plugin on a synthetic survey of 100,000 branches, in a real desktop under Xvfb."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from condition import synthetic_survey
from timing import hardware

from crackgis.condition.assessment import assess
from crackgis.store import write_survey
from crackgis.zones.layout import Layout

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

from tests.plugin.desktop_folder import DESKTOP, prepare  # noqa: E402


@click.command(help=__doc__)
@click.option("--branches", default=100_000, show_default=True)
@click.option("--qgis-python", envvar="CRACKGIS_QGIS_PYTHON", default="/usr/bin/python3", show_default=True)
def main(branches: int, qgis_python: str) -> None:
    layers = assess(synthetic_survey(branches, 45), Layout())
    queue = layers["review"].assign(status="open", reason="possibly false", note="")
    queue["review_id"] = queue["priority"] = range(1, len(queue) + 1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_survey(prepare(folder) / "large.gpkg", layers.with_frames(review=queue))
        command = [qgis_python, DESKTOP / "launch.py", HERE / "plugin_in_qgis.py", folder]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stdout + done.stderr)
        results = json.loads((folder / "results.json").read_text())
    click.echo(f"{len(layers['branches']):,} synthetic branches, QGIS {results['version']}, {hardware()}")
    for what, seconds in results["seconds"].items():
        click.echo(f"  {what:<54}{seconds:6.2f} s")


if __name__ == "__main__":
    main()
