"""OpenLineage events for what a task read, wrote and checked."""
