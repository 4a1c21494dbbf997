"""The data sets in a folder, a zip archive or a GDAL virtual file (VRT)."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePath, PurePosixPath
from xml.etree import ElementTree

from crackgis.errors import CrackgisError

# Tables and plain JSON count only where there is nothing else, because they often just describe the rest.
_SUFFIXES = (
    {".shp", ".gpkg", ".gdb", ".geojson", ".kml", ".kmz", ".dxf", ".gml", ".fgb", ".tab", ".mif", ".parquet"},
    {".json", ".csv", ".tsv", ".xlsx"},
)
_SIDECARS = {".shx", ".dbf", ".prj", ".cpg", ".dat", ".map", ".id", ".ind", ".mid", ".xsd", ".gfs"}
_LARGEST_UNZIPPED_BYTES = 4 * 2**30


def data_sets(path: Path, scratch: Path) -> list[Path]:
    """The file itself, or what it holds. An archive is unpacked in `scratch`."""
    if path.is_dir():
        return [path] if path.suffix.lower() == ".gdb" else _among(path.iterdir()) or [path]
    if path.suffix.lower() == ".zip":
        _unzip(path, scratch / path.stem)
        found = _among(scratch.rglob("*"))
    else:
        found = [path]
    for file in filter(Path.is_file, found):
        _check_links(file, set())
    return found


def _among(paths: Iterable[Path]) -> list[Path]:
    shown = sorted(path for path in paths if not path.name.startswith("."))
    shown = [path for path in shown if path.is_dir() == (path.suffix.lower() == ".gdb")]
    gis, tables = ([path for path in shown if path.suffix.lower() in tier] for tier in _SUFFIXES)
    return gis or tables


def _unzip(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.infolist()
                if _is_vector_data(folder.name / PurePosixPath(member.filename))
            ]
            if sum(member.file_size for member in members) > _LARGEST_UNZIPPED_BYTES:
                raise CrackgisError(f"{path} holds over 4 GB of vector data. Unzip it, and give one file.")
            archive.extractall(folder, members)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise CrackgisError(
            f"{path} cannot be read as a zip archive. Unzip it, and give one file."
        ) from error


def _is_vector_data(member: PurePath) -> bool:
    in_geodatabase = member.parent.suffix.lower() == ".gdb"
    return in_geodatabase or member.suffix.lower() in _SIDECARS.union(*_SUFFIXES)


def _check_links(path: Path, seen: set[Path]) -> None:
    """A VRT may draw only on local files. Checked before GDAL can follow a link anywhere."""
    with path.open("rb") as file:
        if path.resolve() in seen or b"<OGRVRT" not in file.read(1024):
            return
    seen.add(path.resolve())
    for link in ElementTree.parse(path).iter():
        if link.tag.rpartition("}")[2].lower() == "srcdatasource":
            name = link.text or ""
            relative = any(key.lower() == "relativetovrt" and value != "0" for key, value in link.items())
            target = path.parent / name if relative else Path(name)
            if "://" in name or not target.is_file():
                raise CrackgisError(f"{path} draws on {name}, which is not a local file. Rebuild the VRT.")
            _check_links(target, seen)
