"""What tables and plots of coefficients share: their sources, labels, chosen terms and numbers."""
