"""From token ids to a vector for each user."""
