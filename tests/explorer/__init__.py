"""A breadth-first search of every state that the real `step` can reach, within stated bounds.

`world` is what surrounds `step`, `moves` is what can happen there, and `scopes` picks limits and moves.
`search` walks a scope, telling states apart by `canonical`, and applies `safety` and `liveness`.
`page` writes what it found into docs/internals/transitions.md.
"""
