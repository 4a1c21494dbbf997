"""Work that runs in the background, in QGIS's own task manager."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from typing import Any

from qgis.core import QgsTask
from qgis.PyQt.QtCore import pyqtSignal

from .child import Watcher
from .errors import Cancelled, Message, PluginError

Work = Callable[[Watcher], Any]


class Task(QgsTask):
    """`ended` comes on the main thread, with `outcome` or `error` set, or neither if it was cancelled."""

    advanced = pyqtSignal(str, object, object)
    ended = pyqtSignal()

    def __init__(self, title: str, work: Work) -> None:
        super().__init__(f"crackgis: {title}", QgsTask.Flag.CanCancel)
        self._work = work
        self.succeeded = False
        self.outcome: Any = None
        self.error: PluginError | None = None
        self.warnings: list[Message] = []

    def run(self) -> bool:
        try:
            self.outcome = self._work(_TaskWatcher(self))
            self.succeeded = True
        except Cancelled:
            pass
        except PluginError as error:
            self.error = error
        except Exception as error:  # Nothing above this thread would report it.
            self.error = PluginError(f"The plugin failed ({error}).", traceback.format_exc())
        return self.succeeded

    def finished(self, result: bool) -> None:
        self.ended.emit()

    def abandon(self) -> None:
        """End without a word: the plugin is being unloaded."""
        self.ended.disconnect()
        self.cancel()
        self.waitForFinished()


class _TaskWatcher(Watcher):
    def __init__(self, task: Task) -> None:
        self._task = task

    def progress(self, stage: str, share: float | None = None, seconds_left: float | None = None) -> None:
        self._task.setProgress(100 * (share or 0))
        self._task.advanced.emit(stage, share, seconds_left)

    def warn(self, message: Message) -> None:
        self._task.warnings.append(message)

    def is_cancelled(self) -> bool:
        return self._task.isCanceled()
