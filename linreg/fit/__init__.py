"""The record of a fitted model, and the passes over rows that make it."""
