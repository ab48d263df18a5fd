"""Agents learn by acting on users who change, and are scored by the return of an episode."""

from slate_bench.tracks.acting import Acting
from slate_bench.tracks.columns import RETURN, return_columns, return_notes


class Session(Acting):
    name = family = suite = "session"
    sessions = True
    reference_score = "myopic oracle"
    headline = staticmethod(lambda rows: RETURN)
    columns = staticmethod(return_columns)
    notes = staticmethod(return_notes)
