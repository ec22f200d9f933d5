"""Measures speed, memory and cost. `docs/performance.md` gives the method."""
