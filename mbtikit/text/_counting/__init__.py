"""Text as integers, and counts of its terms."""
