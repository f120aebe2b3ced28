"""The shell: it reads the clock, makes ids, calls the core, commits, and performs effects.

Each operation is written once, as a generator that yields requests (`requests`) and does no I/O itself.
A sync and an async driver serve those requests, and thin facades give hosts ordinary methods.
"""
