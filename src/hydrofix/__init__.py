"""Track a vessel live with a few cheap hydrophones."""
