"""What a host does to whole conversations: list, delete, export, import and redact them, and sum their usage.

These functions block. From a coroutine, call them through `asyncio.to_thread`.
"""
