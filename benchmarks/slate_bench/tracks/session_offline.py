"""Agents learn from logged episodes, and are scored by the return of an episode."""

from slate_bench.tracks.columns import RETURN, return_columns, return_notes
from slate_bench.tracks.offline import Offline


class SessionOffline(Offline):
    name = family = suite = "session-offline"
    sessions = True
    reference_score = "myopic oracle"
    headline = staticmethod(lambda rows: RETURN)
    columns = staticmethod(return_columns)
    notes = staticmethod(return_notes)
