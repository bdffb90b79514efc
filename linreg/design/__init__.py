"""Terms to columns: their coding, their names and how a block is filled."""
