"""A project's files: snapshots of them, what changed between two, and putting them back."""
