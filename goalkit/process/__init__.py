"""Running a command, and keeping goalkit whole across a fork."""
