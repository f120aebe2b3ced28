"""The hooks transport: a goal inside the user's own coding agent, which starts a new process for each event.

`rules` decides, and `conversation` and `prompts` carry its decisions out. The hook after a tool call only adds to the
`spool`, which the next one that decides takes in. `state` is what one hook leaves for the next.
"""
