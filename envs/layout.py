"""Named fields of a flat array."""

import math
import reprlib
from collections import namedtuple
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError, as_array, unknown
from ..core.jit import Array, kernel_without_allocation
from ..core.tables import Table, Tabular


def bare(given: Any) -> Array:
    """Return an observation's array, whether or not it comes in a dict with its mask."""
    if type(given) is np.ndarray:  # Far quicker to tell than a mapping.
        return given
    if not isinstance(given, Mapping):
        return as_array(given)
    if "observation" not in given:
        raise InputError(f"a dict needs the key 'observation', and this one has {reprlib.repr(list(given))}")
    return as_array(given["observation"])


@kernel_without_allocation
def _within(rows: Array, low: Array, high: Array) -> bool:
    outside = np.int16(0)
    for index in range(len(rows)):
        row = rows[index]
        for column in range(len(row)):
            # Held to 16 bits, so that the processor takes many columns at once.
            outside = np.int16(outside | min(max(row[column], low[column]), high[column]) ^ row[column])
    return not outside


class Field(NamedTuple):
    shape: tuple[int, ...]
    high: int
    meaning: str
    low: int = 0


class Layout(Tabular, Mapping[str, slice]):
    """The named fields of a flat array. It maps each field's name to its slice, and shows as a table of them.

    Attributes:
        size (int): The array's length.
        fields (dict): By name, each field's `shape`, `low`, `high` and `meaning`.
        low (Array): The least value of each entry.
        high (Array): The greatest value of each entry.
    """

    def __init__(self, **fields: Field) -> None:
        self.fields = fields
        sizes = [math.prod(field.shape) for field in fields.values()]
        starts = [sum(sizes[:index]) for index in range(len(sizes))]
        self.size = sum(sizes)
        self._slices = {name: slice(at, at + size) for name, at, size in zip(fields, starts, sizes, strict=True)}
        self._indices = [
            (name, (..., at if fields[name].shape else at.start), fields[name].shape)
            for name, at in self._slices.items()
        ]
        self.low = np.repeat([field.low for field in fields.values()], sizes).astype(np.int16)
        self.high = np.repeat([field.high for field in fields.values()], sizes).astype(np.int16)
        # Kernels can read a named tuple as constants.
        self.starts: Any = namedtuple("Starts", fields)(*starts)  # type: ignore[arg-type]

    def __getitem__(self, name: str) -> slice:
        return self._slices[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._slices)

    def __len__(self) -> int:
        return len(self._slices)

    def display(self) -> Iterator[Table]:
        rows = [
            (name, f"{self[name].start}:{self[name].stop}", field.shape, f"{field.low} to {field.high}", field.meaning)
            for name, field in self.fields.items()
        ]
        yield Table(("Field", "Slice", "Shape", "Range", "Meaning"), rows)

    def read(self, array: Array, name: str) -> Array:
        """Return one field in its own shape, without copying it.

        Args:
            array: Its last axis has this layout. Leading batch axes are kept.
            name: The field.
        """
        if name not in self.fields:
            raise unknown("field", name, self)
        try:
            return array[..., self._slices[name]].reshape(array.shape[:-1] + self.fields[name].shape)
        except (TypeError, KeyError, ValueError, IndexError):
            given = f"the shape {array.shape}" if hasattr(array, "shape") else f"a {type(array).__name__}"
            raise InputError(f"reading {name} needs an array with a last axis of {self.size}, not {given}") from None

    def read_all(self, array: Array) -> dict[str, Array]:
        """Return every field by name, as `read` gives it.

        Args:
            array: Its last axis has this layout.
        """
        batch = array.shape[:-1]
        return {
            name: array[index] if len(shape) < 2 else array[index].reshape(batch + shape)
            for name, index, shape in self._indices
        }

    def name_at(self, column: int | np.intp) -> str:
        return next(name for name, span in self.items() if column < span.stop)

    def rows(self, given: Any, what: str = "an observation") -> Array:
        """Return one array or a batch as int16 rows, checked so that a kernel can safely index with them."""
        array = bare(given)
        if array.ndim not in (1, 2) or array.shape[-1] != self.size or array.dtype.kind not in "iuf":
            raise InputError(
                f"{what} must be {self.size} numbers, or a batch of such rows, not {array.dtype} of shape {array.shape}"
            )
        array = array if array.ndim == 2 else array[None]
        if array.dtype == self.low.dtype and array.flags.carray and _within(array, self.low, self.high):
            return array
        fits = (array >= self.low) & (array <= self.high)
        if array.dtype.kind == "f":
            fits &= array == np.round(array)
        if not fits.all():
            name = self.name_at(fits.all(axis=0).argmin())
            field = self.fields[name]
            raise InputError(f"in {what}, {name} must hold whole numbers from {field.low} to {field.high}")
        return np.require(array, np.int16, ["C", "W"])

    def row(self, given: Any, what: str = "an observation") -> Array:
        """Return exactly one array, checked like `rows`."""
        rows = self.rows(given, what)
        if len(rows) != 1:
            raise InputError(f"expected one {what.partition(' ')[2]}, not a batch of {len(rows)}")
        return rows[0]

    @staticmethod
    def shaped_like(given: Any, results: Array) -> Array:
        """Return results by row, without the batch axis if `given` had none."""
        return results[0] if bare(given).ndim == 1 else results
