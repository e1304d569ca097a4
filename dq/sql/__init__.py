"""SQL as sqlglot trees: building it, checking that users' SQL is safe, and what differs between engines."""
