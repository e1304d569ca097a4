"""From a contract to the editor's draft, and from a draft to a saved version."""
