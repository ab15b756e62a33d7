"""Where and why an episode failed, from its record alone."""
