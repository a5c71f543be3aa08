"""Windows that do not cross land: those of a fit with a mask.

The terms of this package:

sea, land, shore
    The cells where the mask is True; the others; the sea's cells that share an edge with land.
home
    The cell that a target lies in.
joined
    Reached from a target's home by shared edges, through cells of the sea inside its window.
cut
    A window that holds cells of the sea that are not joined to its target.
"""
