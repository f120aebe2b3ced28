"""Running a command, locking others out, and keeping goalkit whole across a fork."""
