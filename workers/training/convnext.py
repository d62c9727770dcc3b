"""The first three stages of ConvNeXt-Tiny (Liu and colleagues, 2022), with the parameter names of timm's weights."""

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

_PRETRAINED = "timm/convnext_tiny.fb_in22k_ft_in1k"
_STAGES = (96, 3), (192, 3), (384, 6)  # channels and blocks; the last three blocks of the third stage are left out
CHANNELS = _STAGES[-1][0]


class _Convolution(nn.Conv2d):
    """Over maps of count x height x width x channels, as every layer here takes them."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        # Its gradient would take a third of each step, so it keeps the weights that it starts with.
        self.conv_dw = _Convolution(channels, channels, 7, padding=3, groups=channels).requires_grad_(False)
        self.norm = nn.LayerNorm(channels, 1e-6)
        self.mlp = nn.Sequential()
        self.mlp.add_module("fc1", nn.Linear(channels, 4 * channels))
        self.mlp.add_module("act", nn.GELU())
        self.mlp.add_module("fc2", nn.Linear(4 * channels, channels))
        self.gamma = nn.Parameter(self.norm.weight.detach().clone())

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = x + self.gamma * self.mlp(self.norm(self.conv_dw(x)))
        return output


class ConvNext(nn.Module):
    """A map at a sixteenth of the picture's size."""

    def __init__(self) -> None:
        super().__init__()
        first = _STAGES[0][0]
        self.stem = nn.Sequential(_Convolution(3, first, 4, 4), nn.LayerNorm(first, 1e-6))
        self.stages = nn.Sequential()
        for channels, blocks in _STAGES:
            stage = nn.Sequential()
            if channels != first:
                halving = nn.LayerNorm(channels // 2, 1e-6), _Convolution(channels // 2, channels, 2, 2)
                stage.add_module("downsample", nn.Sequential(*halving))
            stage.add_module("blocks", nn.Sequential(*(Block(channels) for _ in range(blocks))))
            self.stages.append(stage)

    def load_imagenet(self) -> None:
        """Start from ImageNet weights, with the input channels taken as blue, green and red."""
        weights = load_file(hf_hub_download(_PRETRAINED, "model.safetensors"))
        weights["stem.0.weight"] = weights["stem.0.weight"].flip(1)
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.stages(self.stem(x))
        return output
