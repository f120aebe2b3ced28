from goalkit.conversations.listing import delete_conversation, list_conversations  # noqa: F401
