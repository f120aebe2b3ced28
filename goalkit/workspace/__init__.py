"""The record of what changed in a git repository from one turn to the next.

git only lists the files and supplies their old contents. goalkit reads and compares the files itself, so no index
flag, filter or attribute can hide a change, and nothing is ever written to the repository.
"""
