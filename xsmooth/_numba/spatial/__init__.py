"""Local polynomials in several dimensions: on the plane, on the sphere, or both.

The terms of this package:

row
    Samples or targets along an even axis, whose windows differ only by a shift: see `lattice`.
    A vector's lanes are successive columns of a row. A scattered point is a row of its own, and
    its columns are series.
reach
    The scaled distance at which the kernel ends. Offsets from a target are measured in reaches.
tile, strip
    `LANES` rows of targets, whose windows are listed together; `STRIP` rows, summed together.
pair
    A sample with its kernel weights for the rows of one tile.
block
    The tiles that are fitted at a time.
panel, place
    A float64 copy of the rows of samples that a block needs, of shape (rows + 1, width) and held
    as vectors; a flat index into it. The last row is blank: it has no valid samples.
"""
