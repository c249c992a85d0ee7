"""Results in the formats of other software. See docs/outputs.md."""
