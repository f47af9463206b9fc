"""Multiple imputation, and the pooling of estimates over imputations or studies."""
