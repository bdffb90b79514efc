"""Arrays to solutions. Nothing here knows of formulas or labels."""
