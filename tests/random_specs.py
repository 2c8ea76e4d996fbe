"""Seeded random specs over the whole layer language. Some are invalid, as when a pool empties the map."""

import random

ACTIVATIONS = ["relu", "leaky_relu", "gelu", "tanh", "sigmoid", "silu", "relu6", "hardswish", "elu", "mish"]
NORMS = ["none", "none", "layer", "group", "instance"]
SIDES = {1: (6, 80), 2: (6, 30), 3: (5, 12)}  # by the number of axes
# Names that generated code would choose for itself.
AWKWARD_NAMES = [
    *("fc", "features", "classifier", "relu", "relu1", "conv1", "conv2", "bn1", "bn2", "downsample", "downsample2"),
    *("head", "skip1", "decode1", "block1", "branch1", "pool", "flatten", "has_skip", "layer", "module", "width"),
    *("signal", "volume"),
]


def random_spec(seed, axes=2):
    return SpecMaker(random.Random(seed), axes).spec()


class SpecMaker:
    def __init__(self, rng, axes):
        self.rng, self.axes, self.blocks, self.names = rng, axes, {}, []

    def pick(self, *choices):
        return self.rng.choice(choices)

    def first_few(self, **options):
        """Each option with a chance of one in three."""
        return {key: value for key, value in options.items() if self.rng.random() < 1 / 3}

    def spec(self):
        for number in range(self.pick(0, 0, 1, 2, 3)):
            layers = self.layers(self.rng.randint(1, 4), ["input"], in_block=True)
            params = {"width": 8, "stride": 1, "kernel": 3, "count": 1, "wide": False, "hidden": "in_channels * 2"}
            params["act"] = self.pick("relu", "gelu", "tanh if wide else relu")
            self.blocks[f"Block{number}"] = {"params": params, "layers": layers}
        layers = self.layers(self.rng.randint(1, 6), ["input"], in_block=False)
        layers += [self.block_use(False) for _ in range(self.pick(0, 2, 3) if self.blocks else 0)]
        layers += self.pick(*[[]] * 5, [{"conv": "size", "repeat": "depths[1]", "when": "input_size > 12"}])
        task = self.pick(*["classification"] * 5, "multilabel", "regression", "segmentation", "features", "detection")
        task = "segmentation" if task == "detection" and self.axes != 2 else task
        model = self.first_few(activation=self.pick(*ACTIVATIONS), norm=self.pick(*NORMS), bias=True)
        model |= self.pick({}, {}, {}, {"width": self.pick(0.5, 2.0)}, {"drop_path": 0.2}, {"init": "kaiming"})
        if task == "features":
            layers += self.pick([], [], [self.fc()], ["global_avg_pool", "flatten"])
        elif task not in ("segmentation", "detection"):
            model |= self.first_few(head=self.pick("flatten", "global_avg_pool"))
            layers += [self.fc() for _ in range(self.pick(0, 0, 1, 2))]
            if self.rng.random() < 0.1:
                layers += [{"fc": 6, "name": "vector"}, self.fc(), {self.pick("add", "concat"): "vector"}]
            layers += self.pick([], [], [], [{"fc": "outputs"}])
        if self.blocks and task not in ("detection", "features") and self.rng.random() < 0.1:
            layers.insert(0, {"block": "Block0", "width": "outputs"})
            layers.append({"conv" if task == "segmentation" else "fc": "outputs"})
        return {
            "task": task,
            "input": [self.pick(1, 3, 4), *(self.rng.randint(*SIDES[self.axes]) for _ in range(self.axes))],
            **({} if task == "features" else {"targets" if task == "regression" else "classes": self.pick(2, 3, 7)}),
            "model": {**model, "layers": layers},
            "params": {"depths": [1, 2], "size": "4 * depths[1]"},
            "blocks": self.blocks,
        }

    def fc(self):
        options = self.first_few(
            dropout=0.2, norm=self.pick("batch", "layer", "group"), activation=self.pick(*ACTIVATIONS), repeat=2
        )
        return {"fc": self.rng.randint(3, 12), **options}

    def layers(self, count, names, in_block, depth=0, keep_size=False):
        layers = []
        for _ in range(count):
            layer = self.layer(names, in_block, depth, keep_size)
            if in_block and self.rng.random() < 0.25:
                layer["when"] = self.pick(
                    "wide", "not wide", "stride == 1", "width > 4 and kernel < 4", "count", "act != relu"
                )
                layer |= self.pick({}, {}, {}, {"name": self.new_name()})
            elif self.rng.random() < 0.25:
                layer["name"] = self.new_name()
                names = [*names, layer["name"]]
            layers.append(layer)
        return layers

    def new_name(self):
        name = self.pick(*AWKWARD_NAMES)
        self.names.append(f"part{len(self.names)}" if name in self.names else name)
        return self.names[-1]

    def size(self, *choices):
        return self.pick(*choices) if self.rng.random() < 0.8 else [self.pick(*choices) for _ in range(self.axes)]

    def layer(self, names, in_block, depth, keep_size):
        kinds = ["conv"] * 5 + ["depthwise", "pointwise", "pointwise", "join", "join"]
        kinds += ["branches"] * (depth < 2) + ["block"] * 2 * bool(self.blocks and not keep_size)
        kind = self.pick(*kinds, *([] if keep_size else ["pool", "pool", "up"]))
        channels = self.pick(
            4, 6, 8, "auto", *(["width", "width * 2", "hidden", "in_channels", "width / 2"] * in_block)
        )
        kernel = self.size(1, 2, 3, 3, 4, 5, *(["kernel"] * 4 * in_block))
        window = self.first_few(dilation=self.size(1, 2), norm=self.pick(*NORMS), bias=self.pick(True, False))
        window |= self.first_few(activation=self.pick("none", "none", *ACTIVATIONS, *(["act"] * 8 * in_block)))
        window |= self.pick({}, {}, {}, {"repeat": self.pick(0, 2, 5, *(["count"] * 3 * in_block))})
        if not keep_size:
            window |= self.first_few(stride=self.size(1, 2, 3, *(["stride"] * 5 * in_block)))
            window |= self.pick({}, {}, {}, {"padding": self.pick("valid", 2, [0, 1, 1][: self.axes])})
        if kind == "conv":
            return {"conv": channels, "kernel": kernel, **window, **self.pick({}, {}, {}, {}, {"groups": 2})}
        if kind == "depthwise":
            return {"depthwise": kernel, **window}
        if kind == "pointwise":
            bare = {self.pick(*ACTIVATIONS, "batch_norm", "layer_norm", "activation", "norm"): True}
            bare = self.pick(
                *[bare] * 6,
                {"group_norm": self.pick(True, 2)},
                {"instance_norm": True, "affine": False},
                *([{"activation": "act"}] * 2 * in_block),
            )
            beta = self.pick(2, *(["width", "in_channels"] * in_block))
            own = self.pick("torch.nn.Softplus", "torch.nn.modules.activation:Softplus")
            module = {"module": own, "args": self.pick([beta], {"beta": beta}), **self.first_few(repeat=5)}
            return self.pick(
                bare,
                bare,
                bare,
                {"dropout": self.pick(0.1, 0)},
                {"scale": 0.5},
                {"leaky_relu": self.pick(0.2, 2)},
                module,
            )
        if kind == "pool":
            options = self.first_few(stride=self.size(1, 2, 3), padding=1, ceil=True, optional=True)
            pool = {self.pick("max_pool", "avg_pool"): self.size(2, 2, 3), **options}
            return self.pick(pool, pool, pool, {"adaptive_avg_pool": self.size(1, 2, 3, 5)})
        if kind == "up":
            like = self.first_few(like=self.pick(*names))
            up_conv = {"up_conv": channels, "kernel": self.size(2, 3, 4), **self.first_few(padding=1, stride=3), **like}
            up_conv |= self.pick({}, {}, {"groups": 2}, {"dilation": 2})
            return self.pick(up_conv, {"upsample": self.size(2, 3), **self.first_few(mode="bilinear"), **like})
        if kind == "block":
            return self.block_use(in_block)
        join = self.pick("add", "add", "add", "concat", "concat", "multiply")
        if kind == "join":
            return {join: self.pick(*names)}
        count = self.pick(2, 2, 3)
        return {join: [self.layers(self.pick(0, 1, 2), names, in_block, depth + 1, True) for _ in range(count)]}

    def block_use(self, in_block):
        passed_on = (
            self.first_few(width="width", stride="stride", count="count + 1", wide="not wide", act="act")
            if in_block
            else {}
        )
        own = self.first_few(width=self.pick(4, 6, 16), stride=2, kernel=self.pick(1, 2, 5), count=self.pick(0, 2, 3))
        own |= self.first_few(act=self.pick("none", *ACTIVATIONS))
        own |= self.first_few(wide=True, repeat=self.pick(2, 3, *(["count"] * 2 * in_block)))
        own |= self.pick(*[{}] * 4, {"name": self.new_name(), "repeat": 3, "hidden": "in_channels" if in_block else 6})
        return {"block": self.pick(*self.blocks), **own, **passed_on}
