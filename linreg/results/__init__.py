"""Labels and documentation over the layers below. Nothing here computes."""
