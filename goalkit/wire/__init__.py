"""The edge: records to bytes and back, tool schemas, prompts, and providers' messages."""
