"""Checks a generated model under torch.fx and TorchScript."""

import importlib.util
import sys
import uuid
import warnings

import torch


def import_as_file(source, folder):
    """TorchScript reads a class's source from its file."""
    path = folder / f"model_{uuid.uuid4().hex}.py"
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@torch.no_grad()
def check_traces_and_scripts(model, images):
    """Both give the model's outputs, in evaluation and in training, where they must draw the same random numbers."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*torch.jit.script.* deprecated")
        scripted = torch.jit.script(model)
    for training in (False, True):
        results = []
        for each in (model.train(training), torch.fx.symbolic_trace(model), scripted.train(training)):
            torch.manual_seed(0)
            with torch.jit.optimized_execution(False):
                results.append(each(images))
        torch.testing.assert_close(results[1:], results[:1] * 2, equal_nan=True)
