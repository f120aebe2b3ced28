from goalkit.conversations.contents import DOCUMENTS  # noqa: F401
