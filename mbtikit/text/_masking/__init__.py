"""Read users with the words that give a label away removed."""
