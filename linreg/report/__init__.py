"""What tables say, and how each format writes them."""
