"""Drawings of fits, made with matplotlib."""
