"""A contract for other readers: a page in Markdown or HTML, or a JSON Schema."""
