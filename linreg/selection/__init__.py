"""Searches over terms, and cross-validation."""
