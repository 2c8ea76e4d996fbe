"""Models as people write them, for `cnngen import`."""

import torch
import torch.nn.functional as F
from torch import nn


class Tutorial(nn.Module):
    def __init__(self, classes=10):
        super().__init__()
        self.fc2, self.fc1 = nn.Linear(20, classes), nn.Linear(16 * 5 * 5, 20)
        self.conv1, self.conv2 = nn.Conv2d(3, 6, 5), nn.Conv2d(6, 16, 5)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv1(x)), (2, 2))
        x = F.relu(F.max_pool2d(self.conv2(x), 2))
        x = F.dropout(F.relu(self.fc1(x.view(-1, 16 * 5 * 5))), training=self.training)
        return self.fc2(x)


class Sizes(Tutorial):
    def forward(self, x, return_features=False):
        assert x.size(1) == 3
        x = F.avg_pool2d(self.conv2(F.avg_pool2d(self.conv1(x).tanh(), 2)), kernel_size=2)
        features = 1
        for size in x.size()[1:]:
            features *= size
        x = self.fc1(x.reshape(len(x), features))
        return x if return_features else F.log_softmax(self.fc2(F.leaky_relu(x, 0.2)), dim=1)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, padding="same") for a, b in ((3, 4), (4, 8), (8, 8)))
        self.up = nn.ConvTranspose2d(8, 8, 3, stride=2, padding=1, output_padding=1)
        self.mix, self.out = nn.Conv2d(16, 4, (1, 3), padding=(0, 1)), nn.Conv2d(8, 5, 1)

    def forward(self, x):
        first = self.down[0](x).relu()
        second = self.down[1](F.max_pool2d(first, 2)).relu()
        x = torch.cat([self.up(self.down[2](F.max_pool2d(second, 2))), second], 1)
        return self.out(torch.cat((first, F.interpolate(self.mix(x), scale_factor=2, mode="bilinear")), dim=1))


class Resizing(UNet):
    def forward(self, x):
        first = self.down[0](x).relu()
        low = F.interpolate(self.down[1](F.max_pool2d(first, 3)), size=first.shape[2:], mode="bilinear")
        return F.interpolate(self.out(F.max_pool2d(low, 2)), (x.size(2), x.size(3)))


class Joins(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(channels, 3, 3, padding=1) for channels in (3, 3, 6, 9))
        self.norm, self.fc = nn.BatchNorm2d(3, eps=1e-3), nn.Linear(3, 4)

    def forward(self, x):
        y = self.convs[0](x)
        x = x + self.norm(y) + y
        F.relu(x, inplace=True)
        maps = [x]
        for conv in self.convs[1:]:
            maps.append(conv(torch.cat(maps, 1)))
        return self.fc((maps[-1] * maps[-1].mean((2, 3), keepdim=True).sigmoid()).mean([-2, -1]))


class Odd(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault, self.fc = fault, nn.Linear(3, 4)
        self.conv = nn.Conv2d(3, 3, 3, padding=1, padding_mode="reflect" if fault == "padding" else "zeros")
        if fault == "hook":
            self.conv.register_forward_hook(lambda module, inputs, output: 2 * output)

    def forward(self, x):
        y = self.conv(x)
        if self.fault == "operations":
            y = torch.flip(y, [2]).sin() * 2
        if self.fault == "shared":
            y = self.conv(y)
        if self.fault == "branch" and y.sum() > 0:
            y = y.relu()
        if self.fault == "crossing":
            y = (y.relu() + x.tanh()) * (y.sigmoid() + x.relu())
        scores = self.fc(y.mean((2, 3)))
        return (scores, y) if self.fault == "tuple" else scores


class Heartbeat(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(12, 8, 7, 2, 3), nn.BatchNorm1d(8), nn.ReLU(), nn.AvgPool1d(2))
        self.conv, self.drop, self.fc = nn.Conv1d(8, 8, 5, padding="same"), nn.Dropout1d(0.1), nn.Linear(8, 5)

    def forward(self, x):
        x = F.max_pool1d(self.stem(x), 2)
        return self.fc(self.drop(F.relu(x + self.conv(x))).mean(-1))


class Scan(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv3d(1, 4, (1, 3, 3), padding=(0, 1, 1)), nn.InstanceNorm3d(4), nn.LeakyReLU())
        self.pool, self.up, self.out = (
            nn.MaxPool3d((1, 4, 4)),
            nn.ConvTranspose3d(4, 4, (1, 2, 2), (1, 2, 2)),
            nn.Conv3d(8, 3, 1),
        )

    def forward(self, x):
        skip = self.down(x)
        x = F.interpolate(self.up(self.pool(skip)), size=skip.shape[2:], mode="trilinear")
        return self.out(torch.cat([skip, x], 1))


def encoder():
    return nn.Sequential(nn.Conv1d(2, 6, 3, 2, 1), nn.ReLU(), nn.Conv1d(6, 4, 3, 2, 1), nn.Sigmoid())
