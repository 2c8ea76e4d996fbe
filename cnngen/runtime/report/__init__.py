"""Pages and charts about a run, each in one self-contained file."""
