"""The web console and its API, in a process of their own. See docs/console.md and docs/api.md."""
