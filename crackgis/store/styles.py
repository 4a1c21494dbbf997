"""Default styles in QGIS's QML, written so that QGIS 3.22 and later all read them."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

_FULL_WIDTH_SCALE = 100
# Just under one pixel at 96 dpi. Qt draws such a line several times faster than any wider one.
_HAIRLINE_MM = 0.26


def line(colour: str, width_mm: float, dashes: str = "solid") -> Element:
    """`width_mm` wide up close. It thins to a hairline as the map zooms out and fills with lines."""
    options = {
        "line_color": colour,
        "line_style": dashes,
        "capstyle": "round",
        "line_width": round(width_mm * _FULL_WIDTH_SCALE / 1000, 6),
        "line_width_unit": "RenderMetersInMapUnits",
        "width_map_unit_scale": f"3x:0,0,1,{_HAIRLINE_MM},1,{width_mm}",
    }
    return _symbol("line", "SimpleLine", options)


def fill(colour: str, outline: str, width_mm: float = 0.4, dashes: str = "solid") -> Element:
    """Colours are #rrggbb, or #aarrggbb with opacity first."""
    options = {"color": colour, "outline_color": outline, "outline_width": width_mm, "outline_style": dashes}
    return _symbol("fill", "SimpleFill", options)


def marker(colour: str, size_mm: float, shape: str = "circle") -> Element:
    return _symbol(
        "marker", "SimpleMarker", {"name": shape, "color": colour, "size": size_mm, "outline_style": "no"}
    )


def single(symbol: Element) -> str:
    renderer = Element("renderer-v2", type="singleSymbol")
    _add_symbols(renderer, [symbol])
    return _document(renderer)


def categories(field: str, symbols: Mapping[str, Element], *, within_scale: int | None = None) -> str:
    """A symbol for each value of a field or an expression. The value "" stands for all others."""
    renderer = Element("renderer-v2", type="categorizedSymbol", attr=field)
    listed = SubElement(renderer, "categories")
    for number, value in enumerate(symbols):
        label = value.replace("_", " ") or "other"
        SubElement(listed, "category", value=value, label=label, symbol=str(number), render="true")
    _add_symbols(renderer, list(symbols.values()))
    return _document(renderer, within_scale)


def table() -> str:
    return _document(Element("attributetableconfig"))


def _symbol(kind: str, drawing: str, options: Mapping[str, object]) -> Element:
    symbol = Element("symbol", type=kind, alpha="1")
    listed = SubElement(SubElement(symbol, "layer", {"class": drawing, "enabled": "1"}), "Option", type="Map")
    for name, value in options.items():
        SubElement(listed, "Option", name=name, value=str(value), type="QString")
    return symbol


def _add_symbols(renderer: Element, symbols: list[Element]) -> None:
    listed = SubElement(renderer, "symbols")
    for number, symbol in enumerate(symbols):
        SubElement(listed, symbol.tag, symbol.attrib, name=str(number)).extend(symbol)


def _document(content: Element, within_scale: int | None = None) -> str:
    root = Element("qgis", version="3.22.0", styleCategories="AllStyleCategories")
    if within_scale:
        root.attrib.update(hasScaleBasedVisibilityFlag="1", minScale=str(within_scale), maxScale="0")
    root.append(content)
    return tostring(root, encoding="unicode")
