"""All that goalkit knows about each coding agent.

`agent.py` is the protocol, and `table.py` lists the agents. Each agent has a folder, in which `agent.py` has its
commands and files, `readers.py` reads what it prints and saves, and `hooks.py` has its hooks. Other code never asks
which agent it has. No `__init__` imports anything, because a hook must start quickly.
"""
