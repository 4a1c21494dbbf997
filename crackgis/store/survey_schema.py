"""The layers of a survey's GeoPackage."""

from crackgis.standards.catalogue import distresses_in, quantity_fields
from crackgis.store import styles
from crackgis.store.geopackage import BOOLEAN, INTEGER, REAL, TEXT, Layer
from crackgis.store.quantities import CatalogueFields
from crackgis.vectors.features import OUTSIDE as OUTSIDE


def _by_distress(layer: str, other: str) -> str:
    colours = {row.name: row.colour for row in distresses_in(layer)} | {"": other}
    fills = {name: styles.fill(f"#33{colour[1:]}", colour) for name, colour in colours.items()}
    return styles.categories("distress", fills)


CRACKS = Layer(
    "cracks",
    "MultiLineString",
    {
        "crack_id": INTEGER,
        "length_m": REAL,
        "branch_count": INTEGER,
        "junction_count": INTEGER,
        "loop_count": INTEGER,
        "width_mean_mm": REAL,
        "width_max_mm": REAL,
        "confidence": REAL,
        "truncated": BOOLEAN,
    },
    styles.single(styles.line("#ff3b30", 0.3)),
)

BRANCHES = Layer(
    "branches",
    "LineString",
    {
        "branch_id": INTEGER,
        "crack_id": INTEGER,
        "from_node": INTEGER,
        "to_node": INTEGER,
        "length_m": REAL,
        "width_mean_mm": REAL,
        "width_max_mm": REAL,
        "width_error_mm": REAL,
        "width_resolved": BOOLEAN,
        "azimuth_deg": REAL,
        "confidence": REAL,
        "distress": TEXT,
        "severity": TEXT,
        "origin": TEXT,
    },
    styles.categories(
        "severity",
        {
            "low": styles.line("#ffd60a", 0.35),
            "medium": styles.line("#ff8c00", 0.5),
            "high": styles.line("#ff1f3d", 0.7),
            "unknown": styles.line("#4cc9f0", 0.35),
            "": styles.line("#ffffff", 0.35),
        },
    ),
)

NODES = Layer(
    "nodes",
    "Point",
    {"node_id": INTEGER, "crack_id": INTEGER, "degree": INTEGER, "kind": TEXT},
    styles.categories(
        "kind",
        {
            "tip": styles.marker("#ffffff", 0.9),
            "junction": styles.marker("#1d4ed8", 1.2),
            "boundary": styles.marker("#111111", 1.4, "square"),
            "loop": styles.marker("#10b981", 1.2),
        },
        within_scale=50,
    ),
)

REVIEW = Layer(
    "review",
    "Polygon",
    {
        "review_id": INTEGER,
        "priority": INTEGER,
        "reason": TEXT,
        "uncertainty": REAL,
        "area_m2": REAL,
        "status": TEXT,
        "note": TEXT,
    },
    styles.categories(
        "status",
        {
            "open": styles.fill("#14e040fb", "#e040fb"),
            "accepted": styles.fill("#1422c55e", "#22c55e"),
            "rejected": styles.fill("#00000000", "#d1d5db", dashes="dash"),
        },
    ),
)

# A branch that turns from along the road to across it is counted by these, and no other branch has any.
PORTIONS = Layer(
    "portions",
    "LineString",
    {"branch_id": INTEGER, "distress": TEXT, "severity": TEXT, "length_m": REAL},
    styles.categories(
        "distress", {row.name: styles.line(row.colour, 0.5) for row in distresses_in("branches")}
    ),
    is_optional=True,
)

PATTERNS = Layer(
    "patterns",
    "Polygon",
    {"pattern_id": INTEGER, "distress": TEXT, "severity": TEXT, "area_m2": REAL, "piece_size_m": REAL},
    _by_distress("patterns", other="#9ca3af"),
)

# A distress that is mapped as an area, and is not part of the crack graph.
DEFECTS = Layer(
    "defects",
    "MultiPolygon",
    {"distress": TEXT, "severity": TEXT, "quantity": REAL, "unit": TEXT, "origin": TEXT, "status": TEXT},
    _by_distress("defects", other="#f59e0b"),
    is_optional=True,
    least_fields=4,
)

SECTIONS = Layer(
    "sections",
    "MultiPolygon",
    CatalogueFields(
        lambda: {
            "section_id": TEXT,
            "route": TEXT,
            "from_m": REAL,
            "to_m": REAL,
            "is_pavement": BOOLEAN,
            "area_m2": REAL,
            "observed_m2": REAL,
            "length_m": REAL,
            "crack_density_m_m2": REAL,
            "pci_upper_bound": REAL,
            **dict.fromkeys(quantity_fields(), REAL),
        }
    ),
    styles.single(styles.fill("#00000000", "#ffffff")),
)

ROADS = Layer(
    "roads",
    "LineString",
    {"route": TEXT, "from_m": REAL, "width_m": REAL},
    styles.single(styles.line("#ffffff", 0.3, dashes="dash")),
    is_optional=True,
)

MEASURES = ("width_mean_mm", "width_max_mm", "width_error_mm", "width_resolved", "confidence")

# `update` adds this layer: the segments that edited branches are made of, and those that left the graph.
EDITS = Layer(
    "edits",
    "LineString",
    {
        "state": TEXT,
        "origin": TEXT,
        "branch_id": INTEGER,
        "source_id": INTEGER,
        "review_id": INTEGER,
        **{name: BRANCHES.fields[name] for name in MEASURES},
    },
    styles.categories(
        "state",
        {"rejected": styles.line("#d1d5db", 0.35, "dash"), "deleted": styles.line("#6b7280", 0.35, "dot")},
    ),
    is_optional=True,
)

FOOTPRINT = Layer(
    "footprint",
    "MultiPolygon",
    {"area_m2": REAL},
    styles.single(styles.fill("#00000000", "#475569", dashes="dash")),
)

SURVEY = Layer(
    "survey",
    None,
    {
        "format_version": INTEGER,
        "date": TEXT,
        "gsd_mm": REAL,
        "finest_crack_mm": REAL,
        "source": TEXT,
        "model": TEXT,
        "model_sha256": TEXT,
        "settings": TEXT,
        "crackgis_version": TEXT,
    },
    styles.table(),
)

LAYERS = {
    layer.name: layer
    for layer in (
        *(CRACKS, BRANCHES, NODES, REVIEW, PATTERNS, DEFECTS, SECTIONS, FOOTPRINT, SURVEY),
        *(ROADS, PORTIONS, EDITS),
    )
}
"""Every layer of a survey, in the order in which they are written."""
