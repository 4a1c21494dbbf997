"""What a command returns. A result gives its closing summary once, for both the text and the JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from crackgis.errors import Message


@dataclass(frozen=True)
class TextTable:
    """A title, values by their labels, and notes. A note that names an option is a `Message`."""

    title: str
    rows: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def as_dict(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "rows": [{"label": label, "value": value} for label, value in self.rows.items()],
            "notes": [Message.of(note).as_dict() for note in self.notes],
        }

    def as_text(self) -> str:
        width = max(map(len, self.rows), default=0) + 2
        rows = (f"  {label:<{width}}{value}" for label, value in self.rows.items())
        return "\n".join([self.title, *rows, *self.notes])


@dataclass(frozen=True)
class Result:
    """A subclass's fields are the keys of its JSON."""

    kind: ClassVar[str]

    def text_tables(self) -> list[TextTable]:
        raise NotImplementedError

    def as_dict(self) -> dict[str, Any]:
        summary = [table.as_dict() for table in self.text_tables()]
        return {"kind": self.kind, **asdict(self), "summary": summary}

    def as_text(self) -> str:
        return "\n".join(table.as_text() for table in self.text_tables())
