"""What all stored files share: they are written whole, and say their kind and version."""

import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from slate_env.numerics.arrays import Array

PathLike: TypeAlias = str | os.PathLike[str]
_METADATA_KEY, _CHECKSUM_KEY = "slate_env", "slate_env_crc32"
_FIELDS_KEY = "slate_env.fields"  # a tensor of JSON text; version 1 had that in the header


class UnreadableError(ValueError):
    """A file of another kind, or one that is cut off or damaged."""


class TooNewError(UnreadableError):
    """A file that a later slate-env wrote."""


def writable(path: PathLike) -> Path:
    """The file that `path` leads to, or an OSError if it cannot be written."""
    real = Path(os.path.realpath(path))
    if os.path.lexists(real) and not real.is_file():
        what = "a folder" if real.is_dir() else "not a plain file"
        raise OSError(f"cannot write {path}: it is {what}")
    if real.exists() and not os.access(real, os.W_OK):
        raise OSError(f"cannot write {path}: it is read-only")
    folder = next(parent for parent in real.parents if os.path.lexists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OSError(f"cannot write {path}: {folder} is not a folder that you may write to")
    return real


@contextmanager
def written_whole(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write to. It replaces `path` once it is complete and on disk."""
    path = writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # there may be no earlier file
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@dataclass(frozen=True)
class Format:
    """A kind of file, and the version of it that this code writes."""

    kind: str
    version: int
    source: str  # what writes such files

    def refusal(self, path: PathLike, cause: object = None) -> UnreadableError:
        """For a file of another kind, or with a `cause` one that may also be damaged."""
        what = f"a slate-env {self.kind} file, which {self.source} writes"
        rest = f", or it is cut off or damaged: {cause}" if cause else ""
        return UnreadableError(f"{path} is not {what}{rest}")

    @contextmanager
    def reading(self, path: PathLike, *errors: type[BaseException]) -> Iterator[None]:
        """Whatever is wrong with the content, the error names the file."""
        errors += ValueError, LookupError, TypeError
        try:
            yield
        except UnreadableError:
            raise
        except errors as error:
            lacking = "it lacks " * isinstance(error, KeyError)
            raise self.refusal(path, f"{lacking}{error}") from None

    def stamp(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.kind, "format_version": self.version, **fields}

    def check(self, stamped: Any, path: PathLike) -> dict[str, Any]:
        """The fields that `stamp` was given, or a ValueError for another kind or a newer file."""
        if not isinstance(stamped, dict) or stamped.get("format") != self.kind:
            raise self.refusal(path)
        if not isinstance(version := stamped.get("format_version"), int) or version < 1:
            raise self.refusal(path, f"its format version is {version!r}")
        if version > self.version:
            raise TooNewError(
                f"{path} has {self.kind} format version {version}, and this slate-env reads up to "
                f"version {self.version}: upgrade slate-env"
            )
        return {k: v for k, v in stamped.items() if k not in ("format", "format_version")}

    def to_metadata(self, fields: Mapping[str, Any], arrays: Mapping[str, Array]) -> dict[str, str]:
        """The stamped fields and a checksum, as the pairs that Parquet and safetensors carry."""
        text = json.dumps(self.stamp(fields))
        return {_METADATA_KEY: text, _CHECKSUM_KEY: _checksum(text, arrays)}

    def fields_of(self, metadata: Mapping[str, str], path: PathLike) -> dict[str, Any]:
        """Those that `to_metadata` was given, if the file is of this kind."""
        return self.check(json.loads(metadata.get(_METADATA_KEY, "null")), path)

    def verify(
        self, metadata: Mapping[str, str], arrays: Mapping[str, Array], path: PathLike
    ) -> None:
        checksum = metadata.get(_CHECKSUM_KEY)
        if checksum and checksum != _checksum(metadata[_METADATA_KEY], arrays):
            raise UnreadableError(f"{path} is damaged: its content does not match its checksum")

    def write_arrays(
        self, path: PathLike, fields: Mapping[str, Any], arrays: Mapping[str, Array]
    ) -> None:
        """A safetensors file, whole or not at all.

        Its header may not pass 100 MB, and fields can hold millions of ids. So they are a tensor.
        """
        from safetensors.numpy import save

        ordered = {
            name: np.asarray(array, array.dtype.newbyteorder("="), "C")
            for name, array in arrays.items()
        }
        ordered[_FIELDS_KEY] = np.frombuffer(json.dumps(fields).encode(), np.uint8)
        with written_whole(path) as scratch:
            scratch.write_bytes(save(ordered, self.to_metadata({}, ordered)))

    def read_arrays(self, path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
        from safetensors import SafetensorError, safe_open

        Path(path).open("rb").close()  # for the usual errors about a missing file or a folder
        with self.reading(path, SafetensorError), safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            fields = self.fields_of(metadata, path)
            arrays = {name: file.get_tensor(name) for name in names}
            self.verify(metadata, arrays, path)
            if _FIELDS_KEY in arrays:
                fields = json.loads(arrays.pop(_FIELDS_KEY).tobytes())
            return fields, arrays


def _checksum(text: str, arrays: Mapping[str, Array]) -> str:
    """Of the text, and of the names, shapes and numbers of the arrays."""
    total = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        if array.size and array.dtype.kind in "biuf":
            total = zlib.crc32(f"{name} {array.shape} {array.dtype}".encode(), total)
            total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return f"{total:08x}"
