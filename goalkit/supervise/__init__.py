"""Holding a command-line agent to a goal, over four transports: a plain command, a preset, ACP and hooks.

A `Program` does one turn's work, and the `Supervisor` does all that comes before and after it. `rules` makes every
decision, and `ledger` keeps what must last, so `driving.drive` and a hook's short-lived process use it alike.
"""
