"""MobileNetV3-Large (Howard et al., 2019), arranged to train quickly on a processor.

oneDNN has no fast bfloat16 kernel for two gradients of a depthwise convolution, and they would take most of a step.
So the input gradient at stride 2 is computed as a plain convolution, and 5x5 kernels keep their ImageNet values.
"""

from typing import Any, Self

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

_PRETRAINED = "timm/mobilenetv3_large_100.ra_in1k"
# kernel, stride, expanded channels, output channels, squeezed channels
_STAGES = (
    ((3, 1, 16, 16, 0),),
    ((3, 2, 64, 24, 0), (3, 1, 72, 24, 0)),
    ((5, 2, 72, 40, 24), (5, 1, 120, 40, 32), (5, 1, 120, 40, 32)),
    ((3, 2, 240, 80, 0), (3, 1, 200, 80, 0), (3, 1, 184, 80, 0), (3, 1, 184, 80, 0)),
    ((3, 1, 480, 112, 120), (3, 1, 672, 112, 168)),
    ((5, 2, 672, 160, 168), (5, 1, 960, 160, 240), (5, 1, 960, 160, 240)),
)
CHANNELS = (16, 24, 40, 112, 160)  # at strides 2, 4, 8, 16 and 32


class _StridedInputGradient(torch.autograd.Function):
    """Passes `output` through, and gives `picture` the gradient of the stride-2 depthwise convolution that made it."""

    @staticmethod
    def forward(context: Any, output: Tensor, picture: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(weight)
        return output.view_as(output)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (weight,) = context.saved_tensors
        count, channels, height, width = gradient.shape
        spread = functional.pad(gradient.permute(0, 2, 3, 1)[:, :, None, :, None], (0, 0, 0, 1, 0, 0, 0, 1))
        spread = spread.reshape(count, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)
        flipped = weight.flip(2, 3).to(gradient.dtype)
        return gradient, functional.conv2d(spread, flipped, padding=weight.shape[-1] // 2, groups=channels), None


class Depthwise(nn.Conv2d):
    """A depthwise convolution over pictures of even size."""

    def __init__(self, channels: int, kernel: int, stride: int) -> None:
        super().__init__(channels, channels, kernel, stride, kernel // 2, groups=channels, bias=False)
        self.weight.requires_grad_(kernel == 3)

    def forward(self, picture: Tensor) -> Tensor:
        if self.stride[0] == 1 or picture.is_cuda or not picture.requires_grad:
            return super().forward(picture)
        output: Tensor = _StridedInputGradient.apply(super().forward(picture.detach()), picture, self.weight.detach())
        return output


class _SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce = nn.Conv2d(channels, squeezed, 1)
        self.conv_expand = nn.Conv2d(squeezed, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        squeezed = self.conv_reduce(functional.adaptive_avg_pool2d(x, 1)).relu()
        return x * functional.hardsigmoid(self.conv_expand(squeezed))


class _Block(nn.Sequential):
    """An inverted residual. Layers carry the names that the pretrained file uses."""

    def __init__(self, inputs: int, shape: tuple[int, int, int, int, int], activation: type[nn.Module]) -> None:
        super().__init__()
        kernel, stride, expanded, outputs, squeezed = shape
        self.residual = stride == 1 and inputs == outputs
        expands = expanded != inputs
        if expands:
            self.conv_pw = nn.Conv2d(inputs, expanded, 1, bias=False)
            self.bn1 = nn.BatchNorm2d(expanded)
            self.act1 = activation()
        self.conv_dw = Depthwise(expanded, kernel, stride)
        self.add_module(f"bn{1 + expands}", nn.BatchNorm2d(expanded))
        self.act2 = activation()
        if squeezed:
            self.se = _SqueezeExcite(expanded, squeezed)
        self.add_module("conv_pwl" if expands else "conv_pw", nn.Conv2d(expanded, outputs, 1, bias=False))
        self.add_module(f"bn{2 + expands}", nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        output, layers = x, iter(self)
        for layer in layers:
            output = _normalised(layer, next(layers), output) if isinstance(layer, nn.Conv2d) else layer(output)
        return x + output if self.residual else output


def _normalised(convolution: nn.Conv2d, norm: Any, x: Tensor) -> Tensor:
    """A convolution and its batch normalisation, as one operation where fixed statistics make that quicker."""
    if norm.training or (x.requires_grad and (convolution.stride[0] > 1 or convolution.kernel_size[0] > 3)):
        output: Tensor = norm(convolution(x))
        return output
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return convolution._conv_forward(
        x, convolution.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
    )


class MobileNet(nn.Module):
    """Feature maps at five strides, from a picture whose sides divide by 32."""

    def __init__(self, inputs: int = 3) -> None:
        super().__init__()
        self.conv_stem = nn.Conv2d(inputs, 16, 3, 2, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(16)
        self.blocks = nn.ModuleList()
        self.settled = False
        channels = 16
        for index, shapes in enumerate(_STAGES):
            stage = nn.Sequential()
            for shape in shapes:
                stage.append(_Block(channels, shape, nn.ReLU if index < 3 else nn.Hardswish))
                channels = shape[3]
            self.blocks.append(stage)

    def load_imagenet(self) -> None:
        """Start from ImageNet weights. Each three input channels are taken as blue, green and red."""
        weights = load_file(hf_hub_download(_PRETRAINED, "model.safetensors"))
        copies = self.conv_stem.in_channels // 3
        weights["conv_stem.weight"] = weights["conv_stem.weight"].flip(1).repeat(1, copies, 1, 1) / copies
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def settle(self) -> None:
        """For fine-tuning: fix the batch statistics, and the first layers, whose large maps cost the most."""
        self.settled = True
        for name in ("conv_stem", "bn1", "blocks.0", "blocks.1.0"):
            self.get_submodule(name).requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.settled)

    def forward(self, x: Tensor) -> list[Tensor]:
        x = functional.hardswish(_normalised(self.conv_stem, self.bn1, x))
        maps = []
        for stage in self.blocks:
            x = stage(x)
            maps.append(x)
        return maps[:3] + maps[4:]
