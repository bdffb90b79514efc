"""The sampling covariance of an estimate, with a file for each family."""
