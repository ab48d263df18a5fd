"""Names such as `list-cvae[beta=0.1]`, whose brackets say what differs from the defaults."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any


def with_notes(name: str, notes: Mapping[str, Any], *words: str) -> str:
    """Add to the brackets, so that variants stand side by side on the leaderboard."""
    parts = [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in notes.items()]
    if not (text := ", ".join([*parts, *words])):
        return name
    return f"{name[:-1]}, {text}]" if name.endswith("]") else f"{name}[{text}]"


def without_note(label: str, key: str) -> str:
    note = rf"{re.escape(key)}=(?:\[[^\]]*\]|{{[^}}]*}}|[^,\]]*)"
    return re.sub(rf"\[{note}\]$|(?<=\[){note}, |, {note}", "", label)


def shortened(labels: Collection[str]) -> dict[str, str]:
    """Each label with its long numbers rounded, to three digits or as many as tell them apart."""
    for digits in range(3, 18):
        short = {label: _rounded(label, digits) for label in labels}
        if len(set(short.values())) == len(short):
            break
    return short


def _rounded(label: str, digits: int) -> str:
    long_number = r"(?<==)-?\d+\.\d{8,}(e-?\d+)?(?=[,\]])"
    return re.sub(long_number, lambda found: f"{float(found[0]):.{digits}g}", label)
