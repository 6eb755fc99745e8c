"""The line of progress that the callback brief keeps at the foot of a terminal."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from typing import Any, ClassVar, TextIO

from ...module_utils._base.words import one_line

ERASE = "\r\x1b[K"
REDRAW_S = 0.2
LOG_EVERY_S = 60
PROGRESS_END = "\r"  # a worker can only send text to the main process, so this ending marks its progress


class Screen:
    """Any other output erases the line. It stays hidden until the next ``update``, so it never covers a prompt."""

    is_in_use: ClassVar[bool] = False  # workers inherit this

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_live = stream.isatty() and os.environ.get("TERM", "dumb") != "dumb"
        self._process, self._lock = os.getpid(), threading.Lock()
        self._label, self._detail, self._drawn = "", "", ""
        self._is_hidden = True
        self._began = self._logged = time.monotonic()

    def take_over(self) -> None:
        """Wrap standard output and standard error, and start drawing if this is a terminal."""
        Screen.is_in_use = True
        sys.stdout, sys.stderr = Guarded(sys.stdout, self), Guarded(sys.stderr, self)
        if self.is_live:
            threading.Thread(target=self._keep_drawing, daemon=True).start()

    def begin_task(self) -> None:
        self._began, self._detail = time.monotonic(), ""

    def update(self, label: str) -> None:
        self._label, self._is_hidden = label, False

    def progress(self, text: str) -> None:
        """Show a task's own report of progress. A log gets one such line a minute, however many hosts work."""
        self._detail, self._is_hidden = text, False
        if not self.is_live and time.monotonic() - self._logged >= LOG_EVERY_S:
            self._logged = time.monotonic()
            self._stream.write(f"{text}\n")
            self._stream.flush()

    def hide(self) -> None:
        if os.getpid() != self._process:  # a worker, which may have been forked while the lock was held
            return
        with self._lock:
            self._is_hidden = True
            self._put("")

    def draw(self) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        line = one_line(f"{minutes}:{seconds:02} {self._detail or self._label}")
        columns = os.get_terminal_size(self._stream.fileno()).columns or 80
        with self._lock:
            if not self._is_hidden:
                self._put(line[: columns - 1])  # a line that wraps could not be erased

    def _put(self, line: str) -> None:
        if line != self._drawn:
            self._drawn = line
            # Not through the stream: a worker forked at that moment would inherit its lock, held for ever.
            os.write(self._stream.fileno(), (ERASE + line).encode(errors="replace"))

    def _keep_drawing(self) -> None:
        with contextlib.suppress(OSError, ValueError):  # the terminal is gone
            while True:
                time.sleep(REDRAW_S)
                self.draw()


class Guarded:
    """Standard output or standard error, wrapped so that a write first erases the line of progress."""

    def __init__(self, stream: TextIO, screen: Screen) -> None:
        self._stream, self._screen = stream, screen

    def write(self, text: str) -> int:
        if text.endswith(PROGRESS_END):
            self._screen.progress(text.removesuffix(PROGRESS_END))
            return len(text)
        self._screen.hide()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
