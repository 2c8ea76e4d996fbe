"""Decodes one image, and fits it to the network's input."""

IGNORED = 255  # in a mask of class indices: a pixel that is neither trained on nor scored
