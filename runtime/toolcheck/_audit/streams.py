"""Audit lines to a text stream, or to a logger."""

import codecs
import io
import json
import logging
import re
from typing import Any

from .._base.values.results import UnavailableError
from .file import Output, turn_to_write

_NOT_ASCII = re.compile(r"[^\0-\x7f]+")


class StreamDestination:
    """The stream is the host's, so it is never closed."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        try:
            self._descriptor: int | None = stream.fileno()
        except (AttributeError, OSError, ValueError):
            self._descriptor = None
        # A stream's own buffer would keep half a line after a failure, so a plain one is bypassed.
        buffer = getattr(stream, "buffer", None)
        is_plain = type(stream) is io.TextIOWrapper
        is_plain = is_plain and type(getattr(buffer, "raw", buffer)) is io.FileIO
        self._output = Output(self._descriptor) if is_plain and self._descriptor else None
        self._is_unicode = (
            codecs.lookup(getattr(stream, "encoding", None) or "utf-8").name == "utf-8"
        )
        self.may_block = self._descriptor is not None

    def ready(self) -> None:
        if getattr(self._stream, "closed", False):
            raise UnavailableError("cannot write the audit log: its stream is closed")

    def write(self, line: bytes) -> None:
        try:
            if self._output:
                self._stream.flush()
                self._output.write(line)
                return
            text = line.decode()
            if not self._is_unicode:
                text = _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)
            with turn_to_write(self._descriptor):
                self._stream.write(text + "\n")
                self._stream.flush()
        except Exception as error:
            raise UnavailableError(f"cannot write the audit log: {error}") from error

    def close(self) -> None:
        pass


class LoggerDestination:
    """Lines go to the logger's handlers at INFO, whatever level the logger itself has."""

    may_block = False

    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger

    def ready(self) -> None:
        if self._logger.disabled or not self._logger.hasHandlers():
            raise UnavailableError(
                f"cannot write the audit log: the logger {self._logger.name} is disabled, "
                "or has no handler"
            )

    def write(self, line: bytes) -> None:
        self.ready()
        logger = self._logger
        record = logger.makeRecord(logger.name, logging.INFO, "", 0, line.decode(), (), None)
        try:
            logger.handle(record)
        except Exception as error:
            raise UnavailableError(f"cannot write the audit log: {error}") from error

    def close(self) -> None:
        pass
