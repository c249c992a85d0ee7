"""From the echoes of a ping to the walls that made them."""
