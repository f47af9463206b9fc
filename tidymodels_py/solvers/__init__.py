"""Batched least squares and maximum likelihood: designs in, records of fits out."""
