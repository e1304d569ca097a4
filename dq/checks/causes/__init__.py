"""Where the bad rows of a failed check gather."""
