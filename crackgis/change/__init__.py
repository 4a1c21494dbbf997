"""What changed between surveys of one pavement."""

from crackgis.change.store import Trend, is_trend, open_trend
from crackgis.change.summary import TrendSummary

__all__ = ["Trend", "TrendSummary", "is_trend", "open_trend"]
