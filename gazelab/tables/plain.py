"""A fast path for the usual file of samples: nothing but short decimal numbers and NaN.

It gives the values that pyarrow gives, and leaves everything else to it.
"""

import numba
import numpy as np
import pyarrow as pa

DIGITS = 15  # up to here, dividing the digits by a power of ten rounds exactly as a full parser does
POWERS = 10.0 ** np.arange(DIGITS + 1)
LF, CR, MINUS, ZERO, UPPER_N, LOWER_A = b"\n\r-0Na"


def plain_columns(body: memoryview, width: int, separator: str, mark: str) -> list[pa.ChunkedArray] | None:
    """The columns of `body`, or None unless it is all plain numbers in rows of `width` that end in a line feed."""
    codes = np.frombuffer(body, np.uint8)
    if codes[-1] != LF:
        return None
    values = np.empty((width, np.count_nonzero(codes == LF)))
    missing, decimals = np.zeros((2, width), np.int64)
    if not _parse(codes, ord(separator), ord(mark), values, missing, decimals):
        return None
    columns = []
    for column, gaps, is_decimal in zip(values, missing, decimals, strict=True):
        if gaps == len(column):
            columns.append(pa.nulls(len(column)))
        else:
            columns.append(pa.array(column if gaps or is_decimal else column.astype(np.int64), from_pandas=bool(gaps)))
    return [pa.chunked_array([column]) for column in columns]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _parse(
    codes: np.ndarray, separator: int, mark: int, values: np.ndarray, missing: np.ndarray, decimals: np.ndarray
) -> bool:
    # No step passes a line feed but the one that ends a row, so reading stays inside `codes`.
    # Unsigned offsets spare each read the test for a negative index.
    at, one = np.uint64(0), np.uint64(1)
    width, rows = values.shape
    for row in range(rows):
        for column in range(width):
            value = np.nan
            if codes[at] == UPPER_N and codes[at + one] == LOWER_A and codes[at + one + one] == UPPER_N:
                at += np.uint64(3)
                missing[column] += 1
            else:
                is_negative = codes[at] == MINUS
                at += np.uint64(is_negative)
                first, digits, places = at, 0, np.uint64(0)
                while ZERO <= codes[at] <= ZERO + 9:
                    digits = 10 * digits + (codes[at] - ZERO)
                    at += one
                count = at - first
                if codes[at] == mark:
                    at += one
                    while ZERO <= codes[at + places] <= ZERO + 9:
                        digits = 10 * digits + (codes[at + places] - ZERO)
                        places += one
                    at += places
                    decimals[column] = 1
                if count + places > DIGITS or (not count and (is_negative or at > first)):
                    return False
                if count:
                    value = digits / POWERS[places] * (1 - 2 * is_negative)
                else:
                    missing[column] += 1
            values[column, row] = value
            is_last = column == width - 1
            at += np.uint64(is_last and codes[at] == CR)
            if codes[at] != (LF if is_last else separator):
                return False
            at += one
    return True
