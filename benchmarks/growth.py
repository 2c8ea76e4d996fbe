"""Whether ten times the input costs about ten times the time and memory. For Linux.

    python benchmarks/growth.py [CASE ...] [--size 1900]

Each command is a whole process. What it takes for an input of size 2 is subtracted before the ratio is taken.
"""

import argparse
import io
import json
from pathlib import Path

import tomlkit
from PIL import Image
from processes import cost_of, scratch_folder

TOP = {"input": [3, 8, 8], "classes": 10, "data": {"size": 5000}}
IMAGES_FOR_A_LAYER = 5
VOC_BOX = "<object><name>a</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></object>"


def layers(size: int) -> dict:
    return {"model": {"layers": [{"conv": 8 + index % 7} for index in range(size)]}}


def skips(size: int) -> dict:
    units = [[{"conv": 8, "name": f"a{n}"}, {"conv": 8}, {"add": f"a{n}"}] for n in range(max(size // 3, 1))]
    return {"model": {"layers": [layer for unit in units for layer in unit]}}


def blocks(size: int) -> dict:
    made = {f"B{index}": {"layers": [{"conv": 8 + index % 7}]} for index in range(size // 2)}
    return {"model": {"layers": [{"block": name} for name in made]}, "blocks": made}


def uses(size: int) -> dict:
    block = {"params": {"width": 8}, "layers": [{"conv": "width"}, {"add": "input"}]}
    return {"model": {"layers": [{"block": "B", "width": 8 + n % 7} for n in range(size // 2)]}, "blocks": {"B": block}}


def classes(size: int) -> dict:
    return {"classes": [f"class {index}" for index in range(5 * size)]}


def spec_commands(case: str, size: int, folder: Path) -> dict[str, tuple]:
    spec, other = folder / "spec.toml", folder / "other.toml"
    for file, side in ((spec, 8), (other, 16)):
        file.write_text(tomlkit.dumps(TOP | {"input": [3, side, side]} | SPECS[case](size)))
    return {
        "render": ("render", spec, "-o", folder / "project"),
        "explain": ("explain", spec),
        "diff": ("diff", spec, other),
        "draw": ("draw", spec, "-o", folder / "net.svg"),
    }


def data_commands(case: str, size: int, folder: Path) -> dict[str, tuple]:
    data, names = folder / "data", [f"{index:06}" for index in range(max(IMAGES_FOR_A_LAYER * size, 20))]
    files: dict[str, str | bytes] = {}
    for index, name in enumerate(names):
        Image.new("RGB", (8, 8), index).save(content := io.BytesIO(), "PNG")
        files[f"{'ab'[index % 2] if case == 'folders' else 'images'}/{name}.png"] = content.getvalue()
    coco = {
        "images": [{"id": name, "file_name": f"{name}.png"} for name in names],
        "categories": [{"id": 1, "name": "a"}],
        "annotations": [{"image_id": name, "category_id": 1, "bbox": [1, 1, 4, 4]} for name in names],
    }
    files |= {
        "folders": {},
        "table": {"labels.csv": "file,label\n" + "".join(f"{n}.png,{'ab'[int(n) % 2]}\n" for n in names)},
        "voc": {f"annotations/{name}.xml": f"<annotation>{VOC_BOX}</annotation>" for name in names},
        "coco": {"labels.json": json.dumps(coco)},
        "yolo": {f"labels/{name}.txt": "0 0.5 0.5 0.5 0.5" for name in names},
    }[case]
    for name, content in files.items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return {"init": ("init", data, "-o", folder / "spec.toml"), "audit": ("audit", folder / "spec.toml")}


SPECS = {make.__name__: make for make in (layers, skips, blocks, uses, classes)}
LAYOUTS = ("folders", "table", "voc", "coco", "yolo")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=[*SPECS, *LAYOUTS])
    parser.add_argument("--size", type=int, default=1900, help="layers; there are five times as many classes or images")
    options = parser.parse_args()
    for case in options.cases:
        costs: dict[str, list[tuple[float, float]]] = {}
        for size in (2, options.size, 10 * options.size):
            with scratch_folder() as folder:
                for name, arguments in (spec_commands if case in SPECS else data_commands)(case, size, folder).items():
                    costs.setdefault(name, []).append(cost_of("cnngen", *arguments))
        for name, (least, small, large) in costs.items():
            times, memory = ((large[n] - least[n]) / max(small[n] - least[n], 0.01) for n in (0, 1))
            seconds = f"{small[0]:5.2f} s {large[0]:6.2f} s {times:5.1f}x"
            print(f"{case:8} {name:8} {seconds}   {small[1]:4.0f} MB {large[1]:4.0f} MB {memory:5.1f}x", flush=True)


if __name__ == "__main__":
    main()
