"""What tables and plots share: their models, sources, labels, chosen terms and numbers."""
