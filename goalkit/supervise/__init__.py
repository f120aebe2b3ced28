"""Command-line agents: running one, recording what it did to the workspace, and guarding the tests.

A `Program` does one turn's work. A `Supervisor` does all that follows, and verifies proposals. It keeps its state
with the goal, so `goalkit run` and a hook's short-lived process use it alike.
"""
