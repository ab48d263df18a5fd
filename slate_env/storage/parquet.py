"""Arrays in a Parquet file, through PyArrow, which keeps working in a forked process."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from slate_env.numerics.arrays import Array
from slate_env.storage.files import Format, PathLike, written_whole

_TEXTS_A_ROW = 4096  # or more, where the rows are too few for that
_LARGEST_FOOTER = 2**31 - 1  # bytes; earlier versions of logs kept their ids there


def write_table(
    form: Format,
    path: PathLike,
    fields: Mapping[str, Any],
    columns: Mapping[str, Array],
    texts: Mapping[str, Array],
) -> None:
    """Write a file, whole or not at all.

    Args:
        form: Its kind and version.
        path: Where it goes.
        fields: A few small values, for the footer.
        columns: (N, ...) arrays.
        texts: Arrays of text of any length. Each becomes a column of lists, which give the array
            when they are joined from the top down.
    """
    rows = len(next(iter(columns.values())))
    height = max(rows, bool(texts))  # with no rows, one of zeros carries the texts
    table = {name: _column(array) for name, array in columns.items()}
    if height > rows:
        table = {name: _column(np.zeros((1, *a.shape[1:]), a.dtype)) for name, a in columns.items()}
    table |= {name: _spread(array, height) for name, array in texts.items()}
    metadata = form.to_metadata({**fields, "rows": rows, "texts": list(texts)}, columns)
    with written_whole(path) as scratch, scratch.open("wb") as file:
        pq.write_table(
            pa.table(table, metadata=metadata),
            file,
            compression="zstd",
            write_statistics=False,
            write_page_checksum=True,
        )


def read_table(form: Format, path: PathLike) -> dict[str, Any]:
    """The fields, columns and texts together."""
    with Path(path).open("rb") as file, form.reading(path, pa.ArrowException, OSError):
        source = pq.ParquetFile(
            file, thrift_string_size_limit=_LARGEST_FOOTER, page_checksum_verification=True
        )
        pairs = (source.metadata.metadata or {}).items()
        metadata = {key.decode(): value.decode() for key, value in pairs}
        fields = form.fields_of(metadata, path)
        table, rows, names = source.read(), fields.pop("rows", None), fields.pop("texts", [])
        columns = {
            name: _array(table[name])[:rows] for name in table.column_names if name not in names
        }
        form.verify(metadata, columns, path)
        return fields | columns | {name: _joined(table[name]) for name in names}


def _column(array: Array) -> pa.Array:
    """Each axis after the first becomes a list of fixed size."""
    column = pa.array(np.ravel(array))
    for size in reversed(array.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def _array(column: pa.ChunkedArray) -> Array:
    values, shape = column.combine_chunks(), [len(column)]
    while pa.types.is_fixed_size_list(values.type):
        shape.append(values.type.list_size)
        values = values.flatten()
    array: Array = values.to_numpy(zero_copy_only=False, writable=True).reshape(shape)
    return array


def _spread(texts: Array, rows: int) -> pa.Array:
    blocks = np.array_split(texts, len(texts) // 2**16 + 1)  # as Python strings, a block at a time
    values = pa.concat_arrays([pa.array(block.tolist(), pa.large_string()) for block in blocks])
    width = max(_TEXTS_A_ROW, math.ceil(len(texts) / rows))
    return pa.LargeListArray.from_arrays(
        np.minimum(np.arange(rows + 1) * width, len(texts)), values
    )


def _joined(column: pa.ChunkedArray) -> Array:
    values = column.combine_chunks().flatten()
    texts = np.empty(len(values), np.dtypes.StringDType())
    for start, end in itertools.pairwise([*range(0, len(texts), 2**16), len(texts)]):
        texts[start:end] = values[start:end].to_numpy(zero_copy_only=False)
    return texts
