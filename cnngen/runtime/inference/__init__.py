"""Loads a checkpoint and runs it on new images."""
