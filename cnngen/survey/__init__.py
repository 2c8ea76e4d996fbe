"""Looks at a data set for `init`, `audit` and `render`. Guessing happens here, so that projects' readers stay small.

inventory lists the files, and detect tells the format and the task. reading runs the format's reader with every check:
class_folders, tables, masks and mask_values for their formats, plausibility for the labels, accounting for the files
that were not read. A check raises a Question, or Evident if it knows the answer; settling applies those for `init`.
"""
