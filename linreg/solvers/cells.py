"""Reducing each cell of rows to a few rows with the same cross-products.

Rows that share all their factor levels differ only in a few numeric columns. Replacing them by
the triangle of those columns is an orthogonal step, so it is as stable as the QR that follows.
"""

from typing import Any

import numpy as np

from linreg.arrays import Array

_LONGEST_RUN = 512


def compress_cells(columns: Array, cells: Array, size: int) -> tuple[Array, Array]:
    """Fewer observations for ``columns`` (one in each row), and the cell of each.

    Cells are numbered below ``size``. Each is cut into runs of equal length, padded with zeros,
    so that one batched QR reduces them all.
    """
    width = len(columns)
    while True:
        counts = np.bincount(cells, minlength=size)
        typical = len(cells) / np.count_nonzero(counts)
        if typical <= 1.5 * width:
            return columns, cells
        run = int(min(max(1.25 * typical, 4 * width), max(_LONGEST_RUN, 8 * width), counts.max()))
        runs = -(-counts // run)
        gaps = (np.cumsum(runs) - runs) * run - (np.cumsum(counts) - counts)
        # Sixteen-bit keys get numpy's radix sort.
        order = np.argsort(cells.astype(np.uint16) if size <= 2**16 else cells, kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(cells)) + np.repeat(gaps, counts)
        padded = np.zeros((width, runs.sum() * run))
        for target, column in zip(padded, columns):
            target[places] = column
        triangles: Any = np.linalg.qr(padded.reshape(width, -1, run).transpose(1, 2, 0), mode="r")
        columns = triangles.reshape(-1, width).T
        cells = np.repeat(np.arange(size), runs * width)
        in_use = columns.any(axis=0)
        columns, cells = columns[:, in_use], cells[in_use]
