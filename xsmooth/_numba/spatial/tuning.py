"""The thresholds that choose among the spatial paths. They change the speed, never the result."""

# Rows of a lattice, in targets.
#: A shorter row leaves lanes empty, and repeats its window too few times to pay.
SHORTEST_ROW = 8
#: Beside the sphere, a row along which the Gaussian factorises is preferred from this length.
SHORTEST_FACTORISED_ROW = 24
#: Rows this long count as equally good, so that the one most nearly contiguous is taken.
LONG_ROW = 64

# Queries of the k-d tree, which cost more than the sums.
#: Targets within this many reaches of the first of them share the query that estimates the size of
#: their windows. More means fewer queries, but an estimate that is further too high.
QUERY_SPREAD = 0.55
#: Points in a leaf. Large leaves make a tree quick to build, and queries return many points anyway.
LEAF_SIZE = 32
#: Distances to neighbours that are held at a time, which bounds the memory of a query.
MOST_DISTANCES = 1 << 18

# Blocks of targets.
#: What a block's tables of weights, and its sums, may take: about what the caches hold.
TABLE_BYTES, SUM_BYTES = 1 << 24, 1 << 22
#: Scattered series with the same weights and gaps share one solve. With fewer of them than this,
#: the lanes are better filled with any series.
FEWEST_ALIKE = 4

# Wide windows on grids. Costs are in nanoseconds, of which only the ratios matter.
#: For each sum and target: a sample and its mirror image, summed directly.
DIRECT_TERM_COST = 0.05
#: For each sum and column: the transforms there and back, and one row of the window between them.
TRANSFORM_COST, SPECTRAL_TERM_COST = 14.0, 0.05
#: For each moment and row of targets: a column of a row of its kernel, and the calls to NumPy.
KERNEL_TRANSFORM_COST, ROW_OVERHEAD = 4.0, 150_000.0
#: What the transforms of the rows in reach may take. More series at a time share more kernels.
SPECTRA_BYTES = 1 << 27

# The Gaussian on the plane.
#: Its two passes take a call for each map, which fewer targets than this do not repay.
SMALLEST_FILTERED_MAP = 1024

# Scattered samples to a grid.
#: In a reach of fewer steps than this, most of a tile lies outside a sample's window.
FEWEST_GRID_STEPS = 4
#: Targets along a patch, between which its sums are kept to `SUM_BYTES`. A small patch does not
#: hide the calls to NumPy.
SHORTEST_PATCH_SIDE, LONGEST_PATCH_SIDE = 64, 312
