"""The daemon that gathers every node's features and turns them into fixes."""
