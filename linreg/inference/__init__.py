"""Tests, intervals, predictions, means and resampling."""
