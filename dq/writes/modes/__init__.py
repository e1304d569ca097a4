"""The ways in which a batch becomes part of its target, one class each."""
