"""Tests between models, information criteria and term selection."""
