"""The rows that a model uses, in memory or in chunks."""
