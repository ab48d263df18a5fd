"""A run's learning curve as a TensorBoard event file."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from slate_bench.results.record import Run, Scores
from slate_bench.results.store import safe_name


class EventFile:
    """Points are appended as they come. The result holds them too, so a failed write is let go."""

    def __init__(self, folder: Path, run: Run) -> None:
        agent = f"{safe_name(run.agent)}.{run.version()[:6]}"
        self._path = folder / safe_name(run.task) / agent / str(run.seed) / "events.out.tfevents.0"
        self._written = 0

    def add(self, point: Mapping[str, float | None]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        event = Event(wall_time=time.time(), step=int(point["step"] or 0))
        for name, value in point.items():
            if name != "step" and value is not None:
                event.summary.value.add(tag=name, simple_value=value)
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab" if self._written else "wb") as file:
                RecordWriter(file).write(event.SerializeToString())
        self._written += 1

    def finish(self, scores: Scores) -> None:
        """Add the points that were not seen live. An agent without a curve gets its final score."""
        curve = scores.curve or {"step": [0], "score": [scores.score]}
        for values in list(zip(*curve.values(), strict=True))[self._written :]:
            self.add(dict(zip(curve, values, strict=True)))
