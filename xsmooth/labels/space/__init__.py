"""The counterparts of `labels` for fits across several dimensions."""
