"""An inspector's edits on their way into a survey. What the file refuses is kept until it can be written."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from qgis.core import QgsFeature, QgsFeatureRequest, QgsGeometry, QgsVectorLayer

from .errors import PluginError
from .locations import in_profile, write_whole
from .results import Result, query


class EditBuffer:
    def __init__(self, survey: Result) -> None:
        self.survey = survey
        self.is_held = False
        """While the engine rewrites the file, edits wait."""
        self._layers: dict[str, QgsVectorLayer] = {}
        self._journal = _journal_of(survey.path)
        kept = json.loads(self._journal.read_text(encoding="utf-8")) if self._journal.exists() else {}
        self.decisions: dict[int, list[str]] = {int(key): pair for key, pair in kept.get("decisions", [])}
        """The status and note of each `review_id` that the file does not have yet."""
        self._lines: dict[str, bool] = kept.get("lines", {})

    @property
    def unsaved(self) -> int:
        return len(self.decisions) + len(self._lines)

    def decide(self, review_id: int, status: str, note: str) -> None:
        self.decisions[review_id] = [status, note]

    def set_line(self, wkt: str, present: bool) -> None:
        """Add a drawn crack, or take one back."""
        self._lines[wkt] = present

    def save(self) -> None:
        """Write everything to the survey, or keep it in the QGIS profile and raise the reason."""
        try:
            if self.unsaved and not self.is_held:
                self._write()
        finally:
            self._keep(self._journal)

    def hand_over(self, copy: Path) -> None:
        """A copy of the survey takes over the edits that could not be saved."""
        self._keep(_journal_of(copy))

    def close(self) -> None:
        self._layers.clear()

    def _write(self) -> None:
        # QGIS would freeze for seconds on a locked file. This write changes nothing, and fails at once.
        query(self.survey.path, "UPDATE survey SET format_version = format_version")
        is_first_write = not self._layers
        for review_id, (status, note) in list(self.decisions.items()):
            self._write_decision(review_id, status, note)
            del self.decisions[review_id]
        for wkt, present in list(self._lines.items()):
            self._write_line(QgsGeometry.fromWkt(wkt), present)
            del self._lines[wkt]
        if is_first_write:
            self.survey.reload()

    def _write_decision(self, review_id: int, status: str, note: str) -> None:
        provider = self._layer("review").dataProvider()
        values = {provider.fieldNameIndex("status"): status, provider.fieldNameIndex("note"): note}
        rows = provider.getFeatures(QgsFeatureRequest().setFilterExpression(f"review_id = {review_id}"))
        self._check("review", provider.changeAttributeValues({row.id(): values for row in rows}))

    def _write_line(self, line: QgsGeometry, present: bool) -> None:
        provider = self._layer("branches").dataProvider()
        nearby = provider.getFeatures(QgsFeatureRequest(line.boundingBox()))
        written = [branch.id() for branch in nearby if branch.geometry().equals(line)]
        if present and not written:
            branch = QgsFeature(provider.fields())
            branch.setGeometry(line)
            self._check("branches", provider.addFeature(branch))
        elif written and not present:
            self._check("branches", provider.deleteFeatures(written))

    def _check(self, table: str, succeeded: bool) -> None:
        if not succeeded:
            errors = self._layers.pop(table).dataProvider().errors()
            raise PluginError(f"{self.survey.path.name} cannot be written to.", "\n".join(errors))
        shown = self.survey.layers().get(table)
        if shown is not None:
            shown.triggerRepaint()

    def _layer(self, table: str) -> QgsVectorLayer:
        if table not in self._layers:
            self._layers[table] = self.survey.unfiltered(table)
        return self._layers[table]

    def _keep(self, journal: Path) -> None:
        if not self.unsaved:
            journal.unlink(missing_ok=True)
            return
        write_whole(journal, json.dumps({"decisions": list(self.decisions.items()), "lines": self._lines}))


def _journal_of(survey: Path) -> Path:
    """Named for the places as well as the path, so that edits never land in a new survey of the same name."""
    digest = hashlib.sha256(bytes(survey))
    for place in query(survey, "SELECT geom FROM review ORDER BY review_id"):
        digest.update(place["geom"] or b"")
    return in_profile("unsaved") / f"{digest.hexdigest()[:32]}.json"
