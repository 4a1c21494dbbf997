"""Build the plugin's zip, with a copy of the engine inside: python qgis_plugin/build.py"""

from __future__ import annotations

import argparse
import configparser
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLUGIN = ROOT / "qgis_plugin" / "crackgis_qgis"
LARGEST_BYTES = 25_000_000


def build(folder: Path, repository: str | None = None, email: str | None = None) -> Path:
    metadata = _metadata(repository, email)
    version = metadata["general"]["version"]
    engine_version = re.findall(r'__version__ = "(.*)"', (ROOT / "crackgis" / "__init__.py").read_text())[0]
    if version != engine_version:
        raise SystemExit(f"metadata.txt says {version}, but the engine is {engine_version}. Make them agree.")

    text, packed = io.StringIO(), io.BytesIO()
    metadata.write(text, space_around_delimiters=False)
    contents = {name: source.read_bytes() for name, source in _files()}
    contents["metadata.txt"] = text.getvalue().encode()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in sorted(contents.items()):
            # A fixed date and mode: the same sources give the same zip, and nothing in it is executable.
            entry = zipfile.ZipInfo(f"{PLUGIN.name}/{name}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    if packed.tell() > LARGEST_BYTES:
        raise SystemExit(f"The zip would be {packed.tell() / 1e6:.1f} MB, and plugins.qgis.org takes 25 MB.")

    folder.mkdir(parents=True, exist_ok=True)
    out = folder / f"{PLUGIN.name}.{version}.zip"
    out.write_bytes(packed.getvalue())
    return out


def _metadata(repository: str | None, email: str | None) -> configparser.ConfigParser:
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.optionxform = str  # type: ignore[assignment, method-assign]
    metadata.read(PLUGIN / "metadata.txt", encoding="utf-8")
    if repository:
        repository = repository.rstrip("/")
        metadata["general"].update(repository=repository, homepage=repository, tracker=f"{repository}/issues")
    if email:
        metadata["general"]["email"] = email
    return metadata


def _files() -> Iterator[tuple[str, Path]]:
    yield "LICENSE", ROOT / "LICENSE"
    for name in ("LICENSE", "README.md", "pyproject.toml"):
        yield f"engine/{name}", ROOT / name
    for prefix, folder in (("", PLUGIN), ("engine/crackgis/", ROOT / "crackgis")):
        for path in folder.rglob("*"):
            inside = path.relative_to(folder)
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in inside.parts):
                yield prefix + inside.as_posix(), path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="The folder for the zip.")
    parser.add_argument("--repository", help="The project's public address, which plugins.qgis.org requires.")
    parser.add_argument("--email", help="The publisher's address, which plugins.qgis.org requires.")
    arguments = parser.parse_args()
    print(build(arguments.out, arguments.repository, arguments.email))


if __name__ == "__main__":
    main()
