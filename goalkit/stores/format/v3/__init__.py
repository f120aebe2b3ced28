"""The tables of format 3 for a goal. Once a release has stored a table, any change to it takes a new format.

Format 3 only added optional fields, tags and words to format 2, so these tables read format 2 as it is.
"""
