"""Decodes and splits a data set as train.py does, without torch."""

from cnngen.runtime.data.cache import cached
from cnngen.runtime.data.prepare import decoded


def prepare(manifest, options, shape, fit, cache=None, skip_bad=False, hold_out=True):
    data = decoded(manifest, shape, fit) if cache is False else cached(manifest, shape, fit, cache)
    data.check(skip_bad)
    if hold_out:
        data.hold_out(options)
    return data
