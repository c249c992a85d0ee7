"""The daemon beside each hydrophone: audio in, 40 ms features out."""
