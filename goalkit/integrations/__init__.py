"""Adapters for agent frameworks and for Temporal. Each needs its own extra."""
