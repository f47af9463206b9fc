"""Cross-validation, the bootstrap and matching: many fits on chosen rows."""
