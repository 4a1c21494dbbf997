"""CSV and XLSX. Text stays text: a spreadsheet never runs it."""

import codecs
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from crackgis.errors import CrackgisError
from crackgis.exporting.tables import Tables, as_wkt
from crackgis.vectors.tables import FORMULA_START, TOO_LONG

SHEET_ROWS = 1_048_575
"""Under the heading."""

_CELL_CHARACTERS = 32_767
# The layers that can be given back as --sections, --roads or --aoi.
_WITH_SHAPES = ("sections", "roads", "footprint")


def write_csv(path: Path, tables: Tables) -> None:
    import pyarrow.csv

    (name,) = tables.frames
    frame = _as_table(tables, name)
    if len(frame) > SHEET_ROWS:
        tables.notes.append(f"A spreadsheet shows only the first {SHEET_ROWS:,} rows of this file.")
    frame = frame.apply(
        lambda column: _without_formulas(column) if pd.api.types.is_string_dtype(column) else column
    )
    frame.columns = _without_formulas(frame.columns.to_series())
    with path.open("wb") as file:
        # Without the mark, Excel reads UTF-8 in the system's code page.
        file.write(codecs.BOM_UTF8)
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame, preserve_index=False), file)


def write_xlsx(path: Path, tables: Tables) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    for name, frame in tables.frames.items():
        if len(frame) > SHEET_ROWS:
            raise CrackgisError(
                f"The {name} layer has {len(frame):,} rows and a sheet holds {SHEET_ROWS:,}. "
                "Choose smaller layers with --layer, or export it as .csv or .parquet."
            )
    options = {
        "constant_memory": True,
        "tmpdir": path.parent,
        "use_zip64": True,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
    }
    try:
        with Workbook(path, options) as book:
            for name, _ in tables.each():
                _write_sheet(book, name, _as_table(tables, name))
    except FileCreateError as error:
        raise error.args[0] from error


def _write_sheet(book: Any, name: str, frame: pd.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    # Left to itself, XlsxWriter makes formulas and links of some strings.
    sheet.add_write_handler(str, type(sheet).write_string)
    measure, text = book.add_format({"num_format": "#,##0.00#"}), book.add_format({"num_format": "@"})
    for number, (field, dtype) in enumerate(frame.dtypes.items()):
        style = {"O": text, "f": measure}.get(dtype.kind)
        if field in ("longitude", "latitude"):
            style = None
        sheet.set_column(number, number, max(len(field) + 4, 20 if style is text else 13), style)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), frame.shape[1] - 1)
    sheet.write_row(0, 0, list(frame), book.add_format({"bold": True, "bottom": 1}))
    for number, row in enumerate(frame.to_numpy(object, na_value=None).tolist(), 1):
        sheet.write_row(number, 0, row)


def _without_formulas(text: pd.Series) -> pd.Series:
    return text.astype("string[python]").str.replace(f"^{FORMULA_START}", "'", regex=True)


def _as_table(tables: Tables, name: str) -> pd.DataFrame:
    frame = tables.frames[name]
    if name not in _WITH_SHAPES:
        return _with_points(frame)
    wkt = as_wkt(frame).astype("string")
    # Excel would spill a longer cell of a CSV into the rows below.
    if (too_long := wkt.str.len().gt(_CELL_CHARACTERS).fillna(False)).any():
        tables.notes.append(f"Shapes too long for a cell are left out of {name}. A GIS format holds them.")
    crs = ":".join(frame.crs.to_authority(min_confidence=100) or [frame.crs.to_wkt()])
    table = _with_points(frame).rename(columns={"wkt": "own_wkt", "crs": "own_crs"})
    return table.assign(wkt=wkt.mask(too_long, TOO_LONG), crs=crs)


def _with_points(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with one point on each feature in place of its geometry."""
    if not isinstance(frame, gpd.GeoDataFrame):
        return frame
    across, up = ("longitude", "latitude") if frame.crs.is_geographic else ("x", "y")
    points = frame.representative_point().get_coordinates().set_axis([across, up], axis=1)
    points = points.rename(columns=lambda name: f"{name}_point" if name in frame else name)
    return pd.DataFrame(frame.drop(columns="geometry")).join(points)
