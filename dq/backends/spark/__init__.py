"""Spark: DataFrames in their own session, and the tables of a Spark Connect server. It is only read."""
