"""The JSON file that `tune` writes and `run --settings` reads."""

import json
import os
from pathlib import Path
from typing import Any

from slate_bench.errors import UsageError
from slate_env.storage.files import Format, written_whole

_FORMAT = Format("settings", 1, "slate-bench tune")


def write_settings(path: Path, agent: str, settings: dict[str, Any], **record: Any) -> None:
    file, _, class_name = agent.rpartition(":")
    if file.endswith(".py"):  # stored from the file's own folder, so that it works from any other
        agent = f"{os.path.relpath(Path(file).expanduser(), path.parent.resolve())}:{class_name}"
    with written_whole(path) as scratch:
        stamped = _FORMAT.stamp({"agent": agent, "settings": settings, **record})
        scratch.write_text(json.dumps(stamped, indent=2) + "\n")


def read_settings(path: Path) -> tuple[str | None, dict[str, Any]]:
    """The agent that the file is for, and its settings. A plain object of settings names none."""
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise UsageError(f'{path} must hold one object, such as {{"beta": 0.1}}')
    if "format_version" not in content:
        return None, content
    fields = _FORMAT.check(content, path)
    agent = fields.get("agent")
    if not (isinstance(fields.get("settings"), dict) and isinstance(agent, str | None)):
        raise UsageError(f'{path} must hold an object under "settings", and text under "agent"')
    return f"{path.parent / agent}" if agent and ".py:" in agent else agent, fields["settings"]
