from goalkit.conversations.export import export_conversation  # noqa: F401
from goalkit.conversations.importing import import_conversation  # noqa: F401
