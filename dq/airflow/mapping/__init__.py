"""Mapped tasks: what each instance was given, and what follows from that for its write."""
