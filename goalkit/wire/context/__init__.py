"""A context at the edge: its stored forms, its tools, and its view in each provider's format."""
