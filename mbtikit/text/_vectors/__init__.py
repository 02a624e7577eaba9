"""Word vectors: reading, training and looking up."""
