"""Format 1, which is read and never written: its tables, and what an upgrade derives from its journal.

A record that is stored in the same way today, but for new optional fields, uses today's table. A field that format 3
added to any other record takes the default of its class.
"""
