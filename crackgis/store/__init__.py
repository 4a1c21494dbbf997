"""The stored format, defined once."""

from crackgis.store.run import Run
from crackgis.store.survey import Survey, SurveyLayers, open_survey, write_survey
from crackgis.store.survey_summary import Summary

__all__ = ["Run", "Summary", "Survey", "SurveyLayers", "open_survey", "write_survey"]
