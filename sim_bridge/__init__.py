"""A simulated sea, heard as live hydrophones, as files or as training data."""
