"""The Teach tab: a model adapted to what the inspector has reviewed."""

from __future__ import annotations

from functools import partial
from html import escape

from qgis.PyQt.QtWidgets import QDoubleSpinBox

from ..core import settings
from ..core.engine import Json
from ..core.locations import unused
from ..core.results import SURVEY
from .page import Page
from .result_box import ResultBox
from .widgets import button, form, paragraph
from .workspace import Workspace

_CLEAR_GAIN = 0.03
_SCORES = {
    "centreline_f1": "Overall (F1)",
    "centreline_recall": "Real crack found",
    "centreline_precision": "Lines that are real",
}


class TeachPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._taught = ""
        self.survey = ResultBox(self, SURVEY)
        self.minutes = QDoubleSpinBox(minimum=0.1, maximum=120, decimals=1, suffix=" min")
        self.minutes.setValue(settings.recall("minutes", 2.0))
        self.minutes.valueChanged.connect(lambda minutes: settings.remember("minutes", minutes))
        self.teach_button = self.action("Teach a new model", self._teach)
        self.use_button = button(
            "Use it for the next run", lambda: workspace.model_offered.emit(self._taught)
        )
        self.use_button.hide()
        self.lay_out(
            paragraph(
                "Adapt the model chosen on the Process tab to your pavement, from the places you answered "
                "and the cracks you drew. A quarter are kept back, to score the new model against the old."
            ),
            form({"Survey": self.survey, "Train for": self.minutes}),
            self.teach_button,
            below=[self.use_button],
        )

    def _teach(self) -> None:
        survey = self.survey.required()
        out = unused(survey.path.with_name(f"{survey.path.stem}_model.safetensors"))
        options = {
            "out": out,
            "model": settings.recall("model", None),
            "minutes": self.minutes.value(),
            "device": settings.recall("device", None),
        }
        self.use_button.hide()
        self.start_engine(
            "Teaching", "adapt", [survey], options, partial(self._offer, out.name), with_imagery=True
        )

    def _offer(self, name: str, adaptation: Json) -> None:
        before, after = adaptation["before"], adaptation["after"]
        better = (after["centreline_f1"] or 0) - (before["centreline_f1"] or 0) >= _CLEAR_GAIN
        verdict = "does better" if better else "is not clearly better, so keep the old one or review more"
        rows = "".join(
            f"<tr><td>{label}</td>{_cell(before[score])}{_cell(after[score])}</tr>"
            for score, label in _SCORES.items()
        )
        self.notice.say_html(
            f"Saved {escape(name)}. On {adaptation['held_out_places']} places that it did not learn from, "
            f"<b>the new model {verdict}</b>."
            f"<table cellpadding='3'><tr><th></th><th>Old</th><th>New</th></tr>{rows}</table>"
            "<p>Only doubtful places were scored. Look over its first run for false lines elsewhere.</p>"
        )
        self._taught = adaptation["out"]
        self.use_button.setText("Use it for the next run" if better else "Use it anyway")
        self.use_button.show()


def _cell(share: float | None) -> str:
    return f"<td align='right'>{'none' if share is None else format(share, '.0%')}</td>"
