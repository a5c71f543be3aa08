"""Linear algebra on many small problems at once."""
