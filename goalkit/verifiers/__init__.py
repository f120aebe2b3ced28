"""Verifiers and checkpointers: what judges a proposal, and what compresses the evidence."""
