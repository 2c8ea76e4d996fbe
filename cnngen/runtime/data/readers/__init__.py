"""One module for each way that a data set can lie on disk."""
