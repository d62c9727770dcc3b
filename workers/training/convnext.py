"""ConvNeXt-Tiny (Liu and colleagues, 2022), with the parameter names of timm's weights."""

from itertools import count

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

_PRETRAINED = "timm/convnext_tiny.fb_in22k_ft_in1k"
CHANNELS = 96, 192, 384, 768  # at strides 4 to 32
_RATE_KEPT = 0.92  # from each block to the one before it


class _Convolution(nn.Conv2d):
    """Over maps of count x height x width x channels, as every layer here takes them."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class Block(nn.Module):
    def __init__(self, channels: int, skipped: float) -> None:
        super().__init__()
        self.skipped = skipped  # the share of training pictures that go past it
        # Its gradient would take a third of each step, so it keeps the weights that it starts with.
        self.conv_dw = _Convolution(channels, channels, 7, padding=3, groups=channels).requires_grad_(False)
        self.norm = nn.LayerNorm(channels, 1e-6)
        self.mlp = nn.Sequential()
        self.mlp.add_module("fc1", nn.Linear(channels, 4 * channels))
        self.mlp.add_module("act", nn.GELU())
        self.mlp.add_module("fc2", nn.Linear(4 * channels, channels))
        self.gamma = nn.Parameter(self.norm.weight.detach().clone())

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.gamma * self.mlp(self.norm(self.conv_dw(x)))
        if self.skipped:
            change = change * nn.functional.dropout(x.new_ones(len(x), 1, 1, 1), self.skipped, self.training)
        return x + change


class ConvNext(nn.Module):
    """A map from each stage. It can stop short: `depths` says how many blocks of each stage it has."""

    def __init__(self, depths: tuple[int, ...] = (3, 3, 9, 3), most_skipped: float = 0) -> None:
        super().__init__()
        first = CHANNELS[0]
        skipped = (most_skipped * block / sum(depths) for block in count())
        self.stem = nn.Sequential(_Convolution(3, first, 4, 4), nn.LayerNorm(first, 1e-6))
        self.stages = nn.Sequential()
        for channels, blocks in zip(CHANNELS, depths, strict=False):
            stage = nn.Sequential()
            if channels != first:
                halving = nn.LayerNorm(channels // 2, 1e-6), _Convolution(channels // 2, channels, 2, 2)
                stage.add_module("downsample", nn.Sequential(*halving))
            stage.add_module("blocks", nn.Sequential(*(Block(channels, next(skipped)) for _ in range(blocks))))
            self.stages.append(stage)

    def load_imagenet(self) -> None:
        """Start from ImageNet weights, with the input channels taken as blue, green and red."""
        weights = load_file(hf_hub_download(_PRETRAINED, "model.safetensors"))
        weights["stem.0.weight"] = weights["stem.0.weight"].flip(1)
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def rate_shares(self, last: float = 1) -> dict[Tensor, float]:
        """What came trained learns the more slowly the earlier it runs."""
        shares: dict[Tensor, float] = {}
        for layer in reversed(list(self.modules())):
            shares |= dict.fromkeys(layer.parameters(recurse=False), last)
            last *= _RATE_KEPT if isinstance(layer, Block) else 1
        return shares

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]
