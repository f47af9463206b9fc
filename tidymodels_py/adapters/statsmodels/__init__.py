"""The results of statsmodels."""
