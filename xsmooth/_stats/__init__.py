"""Statistics of a linear smoother, written once for every geometry."""
