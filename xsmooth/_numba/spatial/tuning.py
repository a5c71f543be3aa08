"""The thresholds that choose among the spatial paths. They change the speed, never the result."""

# Rows of a lattice, in targets.
#: A shorter row leaves lanes empty, and repeats its window too few times to pay.
SHORTEST_ROW = 8
#: Beside the sphere, a row along which the Gaussian factorises is preferred from this length.
SHORTEST_FACTORISED_ROW = 24
#: Rows this long count as equally good, so that the one most nearly contiguous is taken.
LONG_ROW = 64

# Queries of the k-d tree, which cost more than the sums.
#: Targets within this many reaches of the first of them share a radius query. More means fewer
#: queries, but more candidates to discard.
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
