"""The layers of a trend's GeoPackage. Geometry is in the first survey's frame and CRS."""

from crackgis.standards.catalogue import quantity_fields
from crackgis.store import styles
from crackgis.store.geopackage import BOOLEAN, INTEGER, REAL, TEXT, Layer
from crackgis.store.quantities import CatalogueFields

STATUS_COLOURS = {
    "new": "#ff1f3d",
    "grown": "#ff8c00",
    "widened": "#e040fb",
    "gone": "#22c55e",
    "unchanged": "#4cc9f0",
    "unconfirmed": "#ffd60a",
    "not_observed": "#9ca3af",
}
STATUSES = tuple(STATUS_COLOURS)
CHANGED = ("new", "grown", "widened", "gone")

CHANGES = Layer(
    "changes",
    "LineString",
    {
        "track_id": INTEGER,
        "from_date": TEXT,
        "to_date": TEXT,
        "length_m": REAL,
        "status": TEXT,
        "seen": TEXT,
        "reason": TEXT,
        "from_width_mm": REAL,
        "to_width_mm": REAL,
    },
    styles.categories(
        "status",
        {
            status: styles.line(colour, 0.7) if status in CHANGED else styles.line(colour, 0.3)
            for status, colour in STATUS_COLOURS.items()
        },
    ),
)

TRACKS = Layer(
    "tracks",
    "MultiLineString",
    {
        "track_id": INTEGER,
        "first_seen": TEXT,
        "last_seen": TEXT,
        "length_m": REAL,
        "width_mean_mm": REAL,
        "growth_m_per_year": REAL,
        "widening_mm_per_year": REAL,
        "merged_into": INTEGER,
    },
    styles.categories(
        "if(growth_m_per_year > 0, 'growing', 'not_growing')",
        {
            "growing": styles.line(STATUS_COLOURS["grown"], 0.5),
            "not_growing": styles.line(STATUS_COLOURS["unchanged"], 0.3),
        },
    ),
)

HISTORY = Layer(
    "history",
    None,
    {"track_id": INTEGER, "date": TEXT, "length_m": REAL, "width_mean_mm": REAL, "branch_count": INTEGER},
    styles.table(),
)

# The track of each survey's `crack_id`.
MEMBERS = Layer("members", None, {"date": TEXT, "crack_id": INTEGER, "track_id": INTEGER}, styles.table())

# The totals between consecutive surveys, with the ground that was compared.
INTERVALS = Layer(
    "intervals",
    "MultiPolygon",
    {
        "from_date": TEXT,
        "to_date": TEXT,
        "years": REAL,
        "compared_m2": REAL,
        **{f"{status}_m": REAL for status in STATUSES},
        "growth_m_per_year": REAL,
        "note": TEXT,
    },
    styles.single(styles.fill("#00000000", "#475569", dashes="dash")),
)

SECTIONS = Layer(
    "sections",
    "MultiPolygon",
    CatalogueFields(
        lambda: {
            "section_id": TEXT,
            "is_pavement": BOOLEAN,
            "area_m2": REAL,
            "from_date": TEXT,
            "to_date": TEXT,
            "compared_m2": REAL,
            **{f"{status}_m": REAL for status in CHANGED},
            "growth_m_per_year": REAL,
            **{
                name: REAL
                for field in ("length_m", *quantity_fields())
                for name in (f"from_{field}", f"to_{field}", f"{field}_per_year")
            },
        }
    ),
    styles.single(styles.fill("#00000000", "#ffffff")),
)

SURVEYS = Layer(
    "surveys",
    None,
    {
        "date": TEXT,
        "source": TEXT,
        "shift_east_m": REAL,
        "shift_north_m": REAL,
        "rotation_deg": REAL,
        "residual_mm": REAL,
        "drift_mm": REAL,
        "aligned": BOOLEAN,
        "gsd_mm": REAL,
        "model": TEXT,
        "standard": TEXT,
        "survey_id": TEXT,
        "format_version": INTEGER,
    },
    styles.table(),
)

LAYERS = (CHANGES, TRACKS, HISTORY, MEMBERS, INTERVALS, SECTIONS, SURVEYS)
