"""Formula text to terms. Nothing here sees data or runs code."""
