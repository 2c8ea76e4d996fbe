"""Lists, decodes, caches and splits a data set. Nothing here needs torch."""
