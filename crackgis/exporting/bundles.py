"""Outputs of several files, replaced all together or not at all, and never at the cost of another file."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crackgis.errors import CrackgisError
from crackgis.files import check_output
from crackgis.files.drafts import draft_folder
from crackgis.files.outputs import already_exists

# The last five index the old geometry or restate its CRS, and would misdescribe the new.
_SIDECARS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".fix", ".qpj")
_MANIFEST = "crackgis.txt"
_LAST_SYSTEM_TABLE = "a00000008.gdbtable"


@contextmanager
def replacing_shapefile(path: Path, *, overwrite: bool, inputs: Iterable[Path]) -> Iterator[Path]:
    """Yield a draft .shp, which becomes `path`, with its sidecars, if the block succeeds."""

    def old_files() -> list[Path]:
        check_output(path, overwrite=overwrite, inputs=inputs)
        sidecars = [
            file
            for file in path.parent.iterdir()
            if file.suffix.lower() in _SIDECARS and _is_same(file, path.with_suffix(file.suffix))
        ]
        for sidecar in sidecars:
            if not path.exists():
                raise CrackgisError(
                    f"{sidecar} is in the way, and belongs to something else. Choose another name."
                )
            check_output(sidecar, overwrite=overwrite, inputs=inputs)
        return [path, *sidecars] if path.exists() else []

    with _swapping(path, old_files) as folder:
        # GDAL writes the suffix in lower case, whatever it is given.
        draft = folder / f"{path.stem}.shp"
        yield draft
        draft.rename(folder / path.name)


@contextmanager
def replacing_geodatabase(path: Path, *, overwrite: bool, inputs: Iterable[Path]) -> Iterator[Path]:
    """Yield a draft .gdb. It replaces only a folder that crackgis wrote and that nobody has edited."""

    def old_files() -> list[Path]:
        if not path.is_dir():
            check_output(path, overwrite=overwrite, inputs=inputs)
            return [path] if path.exists() else []
        if any(path.glob("*.lock")):
            raise CrackgisError(f"{path} is open in ArcGIS. Close it, or choose another name.")
        manifest = path / _MANIFEST
        ours = manifest.read_text("utf-8", "replace").split() if manifest.is_file() else []
        if not all(f"{name}:{rows}" in ours for name, rows in _tables(path).items()):
            raise CrackgisError(
                f"{path} may hold data that crackgis did not write, so it stays. Choose another name."
            )
        if not overwrite:
            raise already_exists(path)
        return [path]

    with _swapping(path, old_files) as folder:
        draft = folder / f"{path.stem}.gdb"
        yield draft
        listed = sorted(f"{name}:{rows}" for name, rows in _tables(draft).items())
        (draft / _MANIFEST).write_text("\n".join(listed), "utf-8")
        draft.rename(folder / path.name)


def _tables(geodatabase: Path) -> dict[str, str]:
    """Each table, by the first part of its files' names, with a checksum of a layer's rows and fields."""
    tables = {file.name.partition(".")[0]: "" for file in geodatabase.iterdir() if file.name != _MANIFEST}
    for file in geodatabase.glob("*.gdbtable"):
        if file.name > _LAST_SYSTEM_TABLE:
            with file.open("rb") as rows:
                tables[file.name.partition(".")[0]] = hashlib.file_digest(rows, "sha256").hexdigest()
    return tables


def _is_same(file: Path, other: Path) -> bool:
    """Asked of the file system, because some ignore case."""
    return other.exists() and file.exists() and file.samefile(other)


@contextmanager
def _swapping(path: Path, old_files: Callable[[], list[Path]]) -> Iterator[Path]:
    """Yield a folder whose contents then take the place of `old_files()`, beside `path`."""
    try:
        old_files()
        with draft_folder(path) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new
            for written in filter(Path.is_file, new.rglob("*")):
                with written.open("rb+") as handle:
                    os.fsync(handle.fileno())
            # The main file leaves first and arrives last, so no reader ever opens a mixture.
            arriving = sorted(new.iterdir(), key=lambda file: file.name == path.name)
            _move_all(
                [(file, old / file.name) for file in old_files()]
                + [(file, path.parent / file.name) for file in arriving]
            )
    except OSError as error:
        raise CrackgisError(f"Cannot write {path}: {error.strerror or error}.") from error


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise
