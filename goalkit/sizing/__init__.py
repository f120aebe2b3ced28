"""Replaying saved transcripts, to see what their turns would cost."""

from goalkit.sizing.figures import Conversation, Sizing, Summary, TurnCost, WindowCost
from goalkit.sizing.sweep import size_transcripts

__all__ = ["Conversation", "Sizing", "Summary", "TurnCost", "WindowCost", "size_transcripts"]
