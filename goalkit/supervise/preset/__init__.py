"""A coding agent of `coding_agents/table.py` as the program that works on a goal."""
