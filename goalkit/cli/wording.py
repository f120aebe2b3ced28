"""A goal in words. The text is not yet safe for a terminal."""

import time

from goalkit import Catalog, Goal, Usage
from goalkit.core.catalog import catalog_fill
from goalkit.supervise.status import labelled
from goalkit.supervise.status import status_name as status

__all__ = ["labelled", "status"]


def token_shares(goal: Goal) -> str:
    """A line for each party that has spent tokens."""
    shares = {"agent": goal.usage.agent, "verifier": goal.usage.verifier, "checkpointer": goal.usage.checkpointer}
    return "\n".join(f"{name}: {_tokens(share)}" for name, share in shares.items() if share.total_tokens)


def _tokens(share: Usage) -> str:
    if not (share.input_tokens or share.output_tokens):
        return f"{share.total_tokens:,}"
    parts = f"{share.input_tokens:,} in, of which {share.cached_tokens:,} cached; {share.output_tokens:,} out"
    return f"{share.total_tokens:,} ({parts})" + (f", {share.model}" if share.model else "")


def catalog(catalog: Catalog) -> str:
    return f"{catalog_fill(catalog):.0%} full ({len(catalog.entries)} listed)"


def moment(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(epoch_seconds))
