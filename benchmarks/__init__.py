"""goalkit's benchmarks. Run `python -m benchmarks` from the root of a clone; docs/performance.md has the method."""
