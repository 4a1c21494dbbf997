from tests.reporting.results import (  # noqa: F401
    drawn_survey,
    empty_survey,
    road_survey,
    road_trend,
    site_survey,
)
