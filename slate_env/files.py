"""What all stored files share: they are written whole, and say their kind and version."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from slate_env.arrays import Array

PathLike: TypeAlias = str | os.PathLike[str]
_METADATA_KEY = "slate_env"


@contextmanager
def written_whole(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write to. It replaces `path` once it is complete and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@dataclass(frozen=True)
class Format:
    """A kind of file, and the version of it that this code writes."""

    kind: str
    version: int

    def stamp(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.kind, "format_version": self.version, **fields}

    def check(self, stamped: Any, path: PathLike) -> dict[str, Any]:
        """The fields that `stamp` was given, or a ValueError for another kind or a newer file."""
        if not isinstance(stamped, dict) or stamped.get("format") != self.kind:
            raise ValueError(f"{path} is not a slate-env {self.kind} file")
        version = stamped.get("format_version")
        if version not in range(1, self.version + 1):
            raise ValueError(
                f"{path} has {self.kind} format version {version}, and this slate-env reads up to "
                f"version {self.version}: upgrade slate-env"
            )
        return {k: v for k, v in stamped.items() if k not in ("format", "format_version")}

    def to_metadata(self, fields: Mapping[str, Any]) -> dict[str, str]:
        """The stamped fields as the text pairs that Parquet and safetensors files carry."""
        return {_METADATA_KEY: json.dumps(self.stamp(fields))}

    def from_metadata(self, metadata: Mapping[str, str] | None, path: PathLike) -> dict[str, Any]:
        return self.check(json.loads((metadata or {}).get(_METADATA_KEY, "null")), path)

    def write_arrays(
        self, path: PathLike, fields: Mapping[str, Any], arrays: Mapping[str, Array]
    ) -> None:
        """A safetensors file, whole or not at all."""
        from safetensors.numpy import save

        ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        with written_whole(path) as scratch:
            scratch.write_bytes(save(ordered, self.to_metadata(fields)))

    def read_arrays(self, path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
        from safetensors import SafetensorError, safe_open

        Path(path).open("rb").close()  # for the usual errors about a missing file or a folder
        try:
            with safe_open(path, "numpy") as file:
                fields, names = self.from_metadata(file.metadata(), path), file.keys()
                return fields, {name: file.get_tensor(name) for name in names}
        except SafetensorError as error:
            raise ValueError(f"{path} is cut off, or is not a safetensors file: {error}") from None
