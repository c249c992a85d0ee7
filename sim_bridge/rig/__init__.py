"""Playing a scenario to a whole network, with faults, and checking it. See docs/testing.md."""
