"""Holding bad rows back, and releasing, discarding or exporting them later."""
