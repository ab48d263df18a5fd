"""The two kinds of error that the command line tells apart."""

import contextlib
import importlib
import traceback
from pathlib import Path
from typing import Self


class UsageError(ValueError):
    """A mistake in what the user asked for. It is shown as one line."""


class AgentError(Exception):
    """A fault inside an agent or a world. It is shown with its traceback, if there is one."""

    def __init__(self, cause: str, traceback: str = "") -> None:
        super().__init__(cause, traceback)
        self.cause, self.traceback = cause, traceback

    def __str__(self) -> str:
        return self.cause

    @classmethod
    def caused_by(cls, error: BaseException) -> Self:
        """The cause, and the traceback from where it leaves the harness."""
        report = traceback.TracebackException.from_exception(error)
        harness = (
            str(Path(__file__).parent),
            "<frozen",
            contextlib.__file__,
            importlib.__file__,
        )
        own = [frame for frame in report.stack if not frame.filename.startswith(harness)]
        report.stack[:] = own or report.stack
        cause = f"{type(error).__name__}: {error}".splitlines()[0].removesuffix(": ")
        return cls(cause, "".join(report.format()))
