"""The field that names each of a user's roads or sections."""

import pandas as pd


def names_of(features: pd.DataFrame, likely: tuple[str, ...], *, unique: bool) -> pd.Series:
    """Text from the likeliest field that is filled in, or else each row's number.

    A `unique` name may come from any field of text or whole numbers, and is numbered if it repeats.
    """
    numbers = pd.Series(range(1, len(features) + 1), features.index).astype(str)
    fields = {_plain(name): _as_text(features[name]) for name in features.columns.drop("geometry")}
    named = [fields[name] for name in map(_plain, likely) if name in fields and fields[name].notna().any()]
    if not unique:
        return named[0].fillna(numbers) if named else numbers
    others = sorted(fields, key=lambda name: (name == "sourcefid", not name.endswith("id")))
    complete = [names for names in named or [fields[name] for name in others] if _tells_apart(names)]
    if not complete and not named:
        return numbers
    names = [*complete, *named][0].fillna(numbers)
    repeat = names.groupby(names).cumcount() + 1
    return names.where(repeat == 1, names + " (" + repeat.astype(str) + ")")


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _tells_apart(names: pd.Series) -> bool:
    return bool(names.notna().all() and names.is_unique)


def _as_text(values: pd.Series) -> pd.Series:
    """Null for what cannot be a name: blanks, and any field of measures."""
    if pd.api.types.is_float_dtype(values):
        is_whole = (values.dropna() % 1 == 0).all()
        values = values.astype("Int64") if is_whole else values.where(values.isna())
    text = values.astype("string")
    return text.where(text.str.strip() != "")
