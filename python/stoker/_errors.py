"""Turns the API's way of failing, a message to the logger and a false result, into exceptions."""

import logging
import threading
from typing import TypeVar

from stoker._core import ILogger

Result = TypeVar("Result")

log = logging.getLogger("stoker")


class Error(RuntimeError):
    """A model could not be read, built, loaded or run."""


class _Collector(ILogger):
    """Keeps each thread's errors for `checked`, and gives other messages to the logging module."""

    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.local()

    def log(self, severity: ILogger.Severity, msg: str) -> None:
        if severity in _LEVELS:
            log.log(_LEVELS[severity], "%s", msg)
        else:
            vars(self._thread).setdefault("errors", []).append(msg)

    def pass_on_errors(self) -> None:
        """Logs those of the caller's own calls on a model's engine, so that the next exception is not made of them."""
        for error in vars(self._thread).pop("errors", ()):
            log.error("%s", error)

    def take_errors(self) -> str:
        return "\n".join(vars(self._thread).pop("errors", ["the call failed, and the engine's logger has the cause"]))


_LEVELS = {
    ILogger.Severity.WARNING: logging.WARNING,
    ILogger.Severity.INFO: logging.INFO,
    ILogger.Severity.VERBOSE: logging.DEBUG,
}

LOGGER = _Collector()


def checked(result: Result | None, kind: type[Exception] = Error) -> Result:
    """The result of a call on an object that was made with LOGGER, unless the call failed."""
    if result is None or result is False:
        raise kind(LOGGER.take_errors())
    return result
