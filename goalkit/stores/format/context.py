from goalkit.context.stored import CHANGES, CONTEXT, MESSAGES, ContextHeader, StoredMessage

__all__ = ["CHANGES", "CONTEXT", "MESSAGES", "ContextHeader", "StoredMessage"]
