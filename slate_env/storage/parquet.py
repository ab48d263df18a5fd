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

_VALUES_A_ROW = 4096  # or more, where the rows are too few for that
_LARGEST_FOOTER = 2**31 - 1  # bytes; earlier versions of logs kept their ids there


def write_table(
    form: Format,
    path: PathLike,
    fields: Mapping[str, Any],
    columns: Mapping[str, Array],
    tables: Mapping[str, Array],
) -> None:
    """Write a file, whole or not at all.

    Args:
        form: Its kind and version.
        path: Where it goes.
        fields: A few small values, for the footer.
        columns: (N, ...) arrays.
        tables: Arrays of other lengths, such as ids. Each becomes a column of lists, which give
            its values when they are joined from the top down.
    """
    rows = len(next(iter(columns.values())))
    height = max(rows, bool(tables))  # with no rows, one of zeros carries the tables
    table = {name: _column(array) for name, array in columns.items()}
    if height > rows:
        table = {name: _column(np.zeros((1, *a.shape[1:]), a.dtype)) for name, a in columns.items()}
    table |= {name: _spread(array.ravel(), height) for name, array in tables.items()}
    shapes = {name: array.shape for name, array in tables.items()}
    metadata = form.to_metadata({**fields, "rows": rows, "tables": shapes}, columns)
    with written_whole(path) as scratch, scratch.open("wb") as file:
        pq.write_table(
            pa.table(table, metadata=metadata),
            file,
            compression="zstd",
            write_statistics=False,
            write_page_checksum=True,
        )


def read_table(form: Format, path: PathLike) -> dict[str, Any]:
    """The fields, columns and tables together."""
    with Path(path).open("rb") as file, form.reading(path, pa.ArrowException, OSError):
        source = pq.ParquetFile(
            file, thrift_string_size_limit=_LARGEST_FOOTER, page_checksum_verification=True
        )
        pairs = (source.metadata.metadata or {}).items()
        metadata = {key.decode(): value.decode() for key, value in pairs}
        fields = form.fields_of(metadata, path)
        table, rows, shapes = source.read(), fields.pop("rows", None), fields.pop("tables", {})
        columns = {
            name: _array(table[name])[:rows] for name in table.column_names if name not in shapes
        }
        form.verify(metadata, columns, path)
        return (
            fields | columns | {name: _joined(table[name]).reshape(shapes[name]) for name in shapes}
        )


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


def _spread(array: Array, rows: int) -> pa.Array:
    if array.dtype.kind == "T":  # as Python strings, a block at a time
        blocks = np.array_split(array, len(array) // 2**16 + 1)
        values = pa.concat_arrays([pa.array(block.tolist(), pa.large_string()) for block in blocks])
    else:
        values = pa.array(array)
    width = max(_VALUES_A_ROW, math.ceil(len(array) / rows))
    starts = np.minimum(np.arange(rows + 1) * width, len(array))
    return pa.LargeListArray.from_arrays(starts, values)


def _joined(column: pa.ChunkedArray) -> Array:
    values = column.combine_chunks().flatten()
    is_text = pa.types.is_large_string(values.type)
    array = np.empty(
        len(values), np.dtypes.StringDType() if is_text else values[:0].to_numpy(False).dtype
    )
    for start, end in itertools.pairwise([*range(0, len(array), 2**16), len(array)]):
        array[start:end] = values[start:end].to_numpy(zero_copy_only=False)
    return array
