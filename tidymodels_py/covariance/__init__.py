"""Covariances other than the likelihood's own."""
