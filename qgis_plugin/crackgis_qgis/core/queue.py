"""The review queue: which place is next, and how to take a step back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from qgis.core import QgsFeature, QgsGeometry

from .edit_buffer import EditBuffer

OPEN, CRACK, NO_CRACK = "open", "accepted", "rejected"


@dataclass(eq=False)
class Place:
    review_id: int
    reason: str
    outline: QgsGeometry
    status: str
    note: str
    skipped: bool = False


class ReviewQueue:
    """Each step is handed to the edit buffer. The caller saves it."""

    def __init__(self, edits: EditBuffer) -> None:
        self.edits = edits
        layer = edits.survey.unfiltered("review")
        self.crs = layer.crs()
        rows = sorted(
            (row for row in layer.getFeatures() if row["review_id"]), key=lambda row: row["priority"]
        )
        self.places = [
            Place(row["review_id"], row["reason"], row.geometry(), _status(row), row["note"] or "")
            for row in rows
        ]
        for place in self.places:
            place.status, place.note = edits.decisions.get(place.review_id, (place.status, place.note))
        self.current = self._next()
        self._undoing: list[Callable[[], None]] = []
        self._drawings: list[Callable[[], None]] = []

    @property
    def left(self) -> int:
        return sum(place.status == OPEN for place in self.places)

    @property
    def can_undo(self) -> bool:
        """A running update is already making a drawn line part of the graph."""
        return bool(self._undoing) and not (self.edits.is_held and self._undoing[-1] in self._drawings)

    def answer(self, status: str) -> None:
        """Answer for the current place and move on. `OPEN` skips it until the others are done."""
        place = self.current
        if place is None:
            return
        earlier_status, was_skipped = place.status, place.skipped

        def undo() -> None:
            self._set(place, earlier_status, place.note)
            self.current, place.skipped = place, was_skipped

        self._undoing.append(undo)
        if status == OPEN:
            place.skipped = True
        else:
            self._set(place, status, place.note)
        self.current = self._next()

    def annotate(self, note: str) -> None:
        if self.current is not None:
            self._set(self.current, self.current.status, note)

    def draw(self, line: QgsGeometry) -> None:
        """Add a missed crack, given in the survey's CRS."""
        wkt = line.asWkt()
        self.edits.set_line(wkt, True)
        self._drawings.append(lambda: self.edits.set_line(wkt, False))
        self._undoing.append(self._drawings[-1])

    def undo(self) -> None:
        if self.can_undo:
            self._undoing.pop()()

    def forget_drawings(self) -> None:
        """After an update, a drawn line has become part of the graph and cannot be found again."""
        self._undoing = [step for step in self._undoing if step not in self._drawings]

    def _set(self, place: Place, status: str, note: str) -> None:
        if (status, note) != (place.status, place.note):
            place.status, place.note = status, note
            self.edits.decide(place.review_id, status, note)

    def _next(self) -> Place | None:
        waiting = [place for place in self.places if place.status == OPEN]
        if all(place.skipped for place in waiting):
            for place in waiting:
                place.skipped = False
        return next((place for place in waiting if not place.skipped), None)


def _status(row: QgsFeature) -> str:
    """As the engine reads one that was typed into the attribute table."""
    return (row["status"] or "").strip().lower() or OPEN
