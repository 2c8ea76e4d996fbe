"""CUDA graphs on the CPU. Like a real one, a graph records operations on fixed tensors, and replays no Python."""

import contextlib
import pickle
import random
import warnings
from unittest import mock

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

HOST_READ = torch.ops.aten._local_scalar_dense.default


class Graph(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.operations, self.before = [], {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is HOST_READ:
            raise RuntimeError("operation not permitted when stream is capturing")
        for tensor in filter(torch.is_tensor, tree_leaves((args, kwargs))):
            storage = tensor.untyped_storage()
            self.before.setdefault(storage.data_ptr(), (storage, storage.clone()))
        result = func(*args, **(kwargs or {}))
        if func.namespace == "aten" and torch.Tag.inplace_view not in func.tags:
            self.operations.append(tree_map_only(torch.Tensor, torch.Tensor.detach, (func, args, kwargs or {}, result)))
        return result

    def replay(self):
        Graph.replays += 1
        for func, args, kwargs, result in self.operations:
            for kept, new in zip(tree_leaves(result), tree_leaves(func(*args, **kwargs)), strict=True):
                if torch.is_tensor(kept) and kept.data_ptr() != new.data_ptr():
                    kept.copy_(new)


@contextlib.contextmanager
def capture(graph, *_):
    """A capture runs nothing, so all that it changed is put back."""
    try:
        with torch.random.fork_rng([]), graph:
            yield
    finally:
        for storage, copy in graph.before.values():
            storage.copy_(copy)


class SyncWarnings(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is HOST_READ:
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)
        return func(*args, **(kwargs or {}))


def install(module, monkeypatch):
    """Makes a copy of the runtime's graph module use the fakes. torch's CPU generator stands for the device's."""
    modes = contextlib.ExitStack()
    fakes = {
        "Stream": mock.Mock,
        "current_stream": mock.Mock,
        "stream": contextlib.nullcontext,
        "synchronize": lambda: None,
        "CUDAGraph": Graph,
        "graph": capture,
        "set_sync_debug_mode": lambda mode: modes.enter_context(SyncWarnings()) if mode == "warn" else modes.close(),
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(module, "DEVICE", "cpu")
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # so that code with a path for GPUs takes it
    monkeypatch.setattr(module, "host_generators", lambda: pickle.dumps((random.getstate(), np.random.get_state())))
    monkeypatch.setattr(Graph, "replays", 0)
