"""A goal inside the user's own coding agent, which calls goalkit through its hooks.

Each call is a new process. `payloads` reads what the agent sent, `responses` decides the answer, and
`conversation` moves the goal from turn to turn. `settings` installs the hooks.
"""
