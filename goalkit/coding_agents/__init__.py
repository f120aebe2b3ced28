"""Readers of what coding agents print and save. Each agent has a module, with a reader for either.

A reader takes one JSON line at a time, and does no I/O. Import only the module that you need.
"""
