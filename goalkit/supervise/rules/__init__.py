"""All that the supervisor decides, as pure functions from what happened to what to do.

`starting` says whether a command starts a goal or carries one on. `checks` says whether one run of a check passed.
`turns` says what follows the agent's work, and what the next prompt tells it. `finish` says what proves a finish.
"""
