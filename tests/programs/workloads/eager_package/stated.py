"""Its package loads it."""
