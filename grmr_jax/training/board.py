"""A TensorBoard file. Its libraries write in a thread, and block for ever once that has failed."""

import struct
import time
from collections.abc import Mapping
from typing import Any

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import masked_crc32c

from grmr_jax.locations import AnyPath

FOLDER = "tensorboard"


class Board:
    def __init__(self, run: AnyPath, first_step: int) -> None:
        """TensorBoard hides what earlier files say from `first_step` on."""
        self._path = run / FOLDER / f"events.out.tfevents.{time.time():.6f}.grmr"
        self._records = bytearray()
        self._append(file_version="brain.Event:2")
        self._append(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def add(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._append(step=step, summary=Summary(value=values))

    def write(self) -> None:
        """In place, since TensorBoard keeps the file open."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(bytes(self._records))

    def _append(self, **fields: Any) -> None:
        event = Event(wall_time=time.time(), **fields).SerializeToString()
        for part in struct.pack("<Q", len(event)), event:
            self._records += part + struct.pack("<I", masked_crc32c(part))
