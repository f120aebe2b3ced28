"""Several goals, left to run unattended: their order, their worktrees, their shared limits, and the report."""
