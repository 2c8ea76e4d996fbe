"""Errors, files and worker pools, which every other folder uses."""
