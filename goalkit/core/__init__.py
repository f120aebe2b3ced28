"""Every rule about goals, as frozen records and one total, pure function: `step`.

Theory of operation: a conversation is a `State`. Whatever happens to it is an event, which carries the
time and any new id. `step(state, event, limits)` answers with a `Refusal`, and nothing changes; or with a
`Transition`: the next state, notes for the journal, records to store, and at most one effect. The shell
commits the first three together, performs the effect, and reports its result as the next event.

To review it, read in this order:

- `state`, `events`, `transition`: the vocabulary.
- `reducer`: `step` itself, which hands each event to one of the following.
- `commands`, `user_words`, `review`: what the user can do.
- `workers`, `turns`, `approvals`, `outages`: what a worker and its agent can do.
- `endings`, `stops`: the end of a turn, with its verdict, checkpoint, budgets and idleness.
- `evidence`, `own_tools`, `marker`, `pairing`, `recording`, `catalog`: what becomes a record.
- `proposal`, `criteria`, `verification`: what the agent may propose, and what a verdict comes to.
- `request`, `selection`, `excerpts`, `shown`: what the verifier sees.
- `checkpoint`, `budget`, `usage`, `idleness`, `waiting`, `search`: one subject each.
- `goal`, `notice`: what a host sees of all this.
"""

from goalkit.core.reducer import step

# The journal names the rules under which each event was applied. Raise this whenever the same events could give
# other causes, other records or another state, so that the audit knows which entries it can replay exactly.
RULES_VERSION = 3

__all__ = ["RULES_VERSION", "step"]
