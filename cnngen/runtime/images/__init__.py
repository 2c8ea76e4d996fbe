"""Decodes one image, and fits it to the network's input."""
