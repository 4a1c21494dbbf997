"""The field that names each of a user's roads or sections."""

import pandas as pd

from crackgis.store.survey_schema import OUTSIDE


def names_of(features: pd.DataFrame, likely: tuple[str, ...], *, unique: bool) -> pd.Series:
    """Text from the likeliest field that is filled in, or else each row's number.

    A `unique` name may come from any field of text or whole numbers, and is numbered if it repeats.
    """
    numbers = pd.Series(range(1, len(features) + 1), features.index).astype(str)
    unnamed = "row " + numbers  # a bare number could be another row's id
    columns = {_plain(name): features[name] for name in features.columns.drop("geometry")}
    fields = {name: as_text(values) for name, values in columns.items()}
    named = [fields[name] for name in map(_plain, likely) if name in fields and fields[name].notna().any()]
    if not unique:
        return named[0].fillna(unnamed) if named else numbers
    others = [name for name, values in columns.items() if not _has_fractions(values)]
    others.sort(key=lambda name: (name == "sourcefid", not name.endswith("id")))
    complete = [names for names in named or [fields[name] for name in others] if _tells_apart(names)]
    if not complete and not named:
        return numbers
    return _numbered_repeats([*complete, *named][0].fillna(unnamed))


def _numbered_repeats(names: pd.Series) -> pd.Series:
    while (repeat := names.groupby(names).cumcount() + 1 + (names == OUTSIDE).astype(int)).max() > 1:
        names = names.where(repeat == 1, names + " (" + repeat.astype(str) + ")")
    return names


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _tells_apart(names: pd.Series) -> bool:
    return bool(names.notna().all() and names.is_unique)


def _has_fractions(values: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(values) and bool((values.dropna() % 1 != 0).any())


def as_text(values: pd.Series) -> pd.Series:
    """Null for blanks."""
    if pd.api.types.is_float_dtype(values) and not _has_fractions(values):
        values = values.map("{:z.0f}".format, na_action="ignore")
    text = values.astype("string")
    return text.where(text.str.strip() != "")
