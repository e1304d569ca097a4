"""From a contract's text to its model."""
