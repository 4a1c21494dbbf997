"""The stored format, defined once."""

from crackgis.survey.run import Run
from crackgis.survey.store import Survey, SurveyLayers, open_survey, write_survey
from crackgis.survey.summary import Summary

__all__ = ["Run", "Summary", "Survey", "SurveyLayers", "open_survey", "write_survey"]
