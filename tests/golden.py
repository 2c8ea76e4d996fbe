"""What generated/ holds. `make generated` runs this to bring it up to date."""

from pathlib import Path

import cnngen
from cnngen.presets import all_presets

ROOT = Path(__file__).parent.parent
GENERATED = ROOT / "generated"
EXAMPLES = sorted((ROOT / "examples").glob("*.toml"))
PRESET_TASKS = {"unet": "segmentation", "detector": "detection"}


def preset_spec(name):
    shape = [1, 32, 32] if name == "lenet5" else all_presets()[name].input
    is_imagenet = name not in ("shallow", "standard", "deep", "vgg", "simple", "resnet", "lenet5", *PRESET_TASKS)
    is_imagenet &= len(shape) == 3
    task = PRESET_TASKS.get(name, "classification")
    return {"task": task, "input": shape, "classes": 1000 if is_imagenet else 10, "model": {"preset": name}}


def outputs():
    """Each path under generated/, with its spec."""
    return {
        **{GENERATED / "presets" / name / "model.py": preset_spec(name) for name in all_presets()},
        **{GENERATED / "examples" / spec.stem / "model.py": spec for spec in EXAMPLES},
        GENERATED / "project": ROOT / "examples" / "classification.toml",
    }


if __name__ == "__main__":
    for out, spec in outputs().items():
        cnngen.render(spec, out, force=True)
