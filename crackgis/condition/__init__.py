"""From a crack graph to condition data: distress, severity, sections, and an inspector's revisions."""

from crackgis.condition.assessment import assess
from crackgis.condition.classifying import Classified
from crackgis.condition.layout import Layout, LayoutOptions
from crackgis.condition.tally import quantities
from crackgis.condition.verdicts import Verdicts, verdicts

__all__ = ["Classified", "Layout", "LayoutOptions", "Verdicts", "assess", "quantities", "verdicts"]
