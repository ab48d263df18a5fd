"""Tracks: what an agent is given, how it is trained and measured, and how that is reported."""

from slate_bench.tracks.assortment import Assortment
from slate_bench.tracks.offline import Offline
from slate_bench.tracks.online import Online
from slate_bench.tracks.session import Session
from slate_bench.tracks.session_offline import SessionOffline
from slate_bench.tracks.track import TaskInstance, Track

__all__ = [
    "TRACKS",
    "Assortment",
    "Offline",
    "Online",
    "Session",
    "SessionOffline",
    "TaskInstance",
    "Track",
]
TRACKS: dict[str, Track] = {
    track.name: track for track in (Offline(), Online(), Assortment(), Session(), SessionOffline())
}
