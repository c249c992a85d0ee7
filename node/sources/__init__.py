"""The three sources of audio. The daemon cannot tell which one it has."""
