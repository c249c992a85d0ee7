"""The LSTM that follows a vessel, and its training for one site."""
