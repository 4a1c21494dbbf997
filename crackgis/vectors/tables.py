"""Spreadsheets with a shape in each row, as WKT or as the hexadecimal WKB that databases write."""

import csv
import io
import re
import tempfile
from collections import Counter
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
import pyproj
import shapely

from crackgis.errors import CrackgisError
from crackgis.vectors.text import decoded

Rows = list[list[str]]

# A signed number is harmless, and marking it would break a join on an id such as -12.
FORMULA_START = r"(?![+-][\d.]+\Z)(?=\s*[=+\-@]|[\t\r])"
"""Where an exported CSV puts a `'`, so that a spreadsheet does not run the text."""

TOO_LONG = "(too long for a cell)"
"""What an exported spreadsheet has in place of such a shape."""

_WKT = re.compile(
    r"(?:SRID=(?P<srid>\d+);)?"
    r"(?P<wkt>(?:(?:MULTI)?(?:POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION"
    r"|(?P<curved>CURVEPOLYGON|MULTISURFACE|MULTICURVE|COMPOUNDCURVE|CIRCULARSTRING))"
    r"\s*[ZM]*\s*(?:\([^;|]*\)|EMPTY))",
    re.IGNORECASE,
)
_WKB = re.compile("0[01][0-9A-F]{40,}", re.IGNORECASE)
_SHAPE_HEADING = re.compile(r"\w*(wkt|wkb|geom|shape)\w*", re.IGNORECASE)
_NULLS = {"", "null", "none", "na", "n/a", "\\n"}
_LONGEST_CELL = 2**31 - 1


def csv_rows(path: Path, name: object) -> Rows:
    """The cells as text, split at whichever separator leaves most shapes whole."""
    text = decoded(path.read_bytes(), name)
    csv.field_size_limit(_LONGEST_CELL)
    readings = (
        list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))
        for separator in ",;\t|"
    )
    return max(readings, key=lambda rows: sum(len(row) for row in rows if any(map(_is_shape, row))))


def features_in(rows: Rows, name: object) -> gpd.GeoDataFrame | None:
    """None for a table with no shapes. Every field is text, so that `007` stays as it is."""
    cells = [(number, cell) for row in rows for number, cell in enumerate(row) if _is_shape(cell)]
    columns = Counter(number for number, _ in cells)
    points = Counter(number for number, cell in cells if "POINT" in cell[:30].upper())
    if not columns:
        return None
    # Beside an outline there is often a point for its label.
    column = max(columns, key=lambda number: (columns[number] - points[number], columns[number]))
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    first = next(number for number, row in enumerate(rows) if _is_shape(row[column]))
    above = [number for number in range(first) if rows[number][column].strip()]
    start = max(above, key=lambda number: _as_heading(rows[number], column), default=-1)
    heading = rows[start] if above else [""] * width
    body = {
        number: row
        for number, row in enumerate(rows[start + 1 :], start + 2)
        if row[column].strip().lower() not in _NULLS and row != heading and not _is_total(row)
    }
    shapes = [_shape(row[column], f"Row {number} of {name}") for number, row in body.items()]
    fields = [cell.strip() or f"field_{number}" for number, cell in enumerate(heading, 1)]
    table = pd.DataFrame(list(body.values()), columns=fields, dtype=object)
    table = table.loc[:, ~table.columns.duplicated()].drop(columns=fields[column])
    table = table.map(lambda cell: re.sub(f"^'{FORMULA_START}", "", cell.strip()))
    return gpd.GeoDataFrame(table, geometry=shapes, crs=_crs(table, shapes, name))


def _is_shape(cell: str) -> bool:
    return cell == TOO_LONG or bool(_WKT.fullmatch(cell.strip()) or _WKB.fullmatch(cell.strip()))


def _is_total(row: list[str]) -> bool:
    label = next(filter(str.strip, row))
    return label.strip().lower().startswith("total") and not any(
        "(" in cell or _is_shape(cell) for cell in row
    )


def _as_heading(row: list[str], column: int) -> tuple[bool, int, bool]:
    """How like a heading a row is. A title or Excel's `sep=` line is mostly narrower, or else wordier."""
    is_terse = all(len(cell.split()) <= 1 and "=" not in cell for cell in row)
    return bool(_SHAPE_HEADING.fullmatch(row[column].strip())), sum(map(bool, row)), is_terse


def _shape(cell: str, place: str) -> shapely.Geometry:
    cell, shape = cell.strip(), None
    if match := _WKT.fullmatch(cell):
        shape = _straightened(match["wkt"]) if match["curved"] else shapely.from_wkt(match["wkt"], "fix")
        shape = shapely.set_srid(shape, int(match["srid"] or 0))
    elif _WKB.fullmatch(cell):
        shape = shapely.from_wkb(cell, on_invalid="fix")
    if shape is None:
        raise CrackgisError(
            f"{place} has {cell[:40]!r} where a whole shape should be. A spreadsheet's cell cuts a long one "
            "short, so correct it or give a GeoPackage."
        )
    return shape


def _straightened(wkt: str) -> shapely.Geometry | None:
    """GDAL turns curves into lines, which Shapely cannot."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "curve.csv").write_text(f'row,WKT\n1,"{wkt}"\n', "utf-8")
        return pyogrio.read_dataframe(Path(folder, "curve.csv"), on_invalid="fix").geometry[0]


def _crs(table: pd.DataFrame, shapes: list[shapely.Geometry], name: object) -> pyproj.CRS | None:
    named = {f"EPSG:{srid}" for srid in shapely.get_srid(shapes) if srid > 0}
    named |= set(table.get("crs", ())) - {""}
    if len(named) > 1:
        raise CrackgisError(f"{name} mixes coordinate systems. Save all its shapes in one.")
    return crs_named(named.pop(), name) if named else None


def crs_named(text: str, name: object) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(text)
    except pyproj.exceptions.CRSError as error:
        raise CrackgisError(
            f"{name} gives {text[:40]!r} as its coordinate system. Name one such as EPSG:4326."
        ) from error
