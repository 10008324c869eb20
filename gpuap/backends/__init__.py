"""The backends that run the iteration."""
