"""Every rule about goals, as frozen records and one total, pure function: `step`.

Theory of operation: a conversation is a `State`. Whatever happens to it is an event, which carries the
time and any new id. `step(state, event, limits)` answers with a `Refusal`, and nothing changes; or with a
`Transition`: the next state, notes for the journal, records to store, and at most one effect. The shell
commits the first three together, performs the effect, and reports its result as the next event.

To review it, read in this order:

- `state`, `events`, `transition`: the vocabulary.
- `reducer`: `step` itself, which hands each event to one of the next three.
- `commands`: what the user can do. `turns`: what a worker and its agent can do.
- `endings`: the end of a turn: verdict, checkpoint, budgets, idleness.
- `evidence`, `catalog`, `proposal`, `verification`, `checkpoint`, `budget`, `idleness`: one subject each.
- `goal`: what a host sees of all this.
"""

from goalkit.core.reducer import step

__all__ = ["step"]
