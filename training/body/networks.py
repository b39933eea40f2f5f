"""The architectures of the body network and the person finder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsign.detect.body import estimator, window
from depthsign.detect.person import KEYPOINT_NAMES

KEYPOINT_COUNT = len(KEYPOINT_NAMES)


def _build_convolution(input_count: int, output_count: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(input_count, output_count, 3, stride, 1, bias=False),
        nn.BatchNorm2d(output_count),
        nn.ReLU(inplace=True),
    )


class _Residual(nn.Module):
    """One convolution with a skip connection; onnxruntime fuses it into one operation."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.branch = _build_convolution(channel_count, channel_count)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(self.branch(features) + features)


def _build_stage(input_count: int, output_count: int, residual_count: int) -> nn.Sequential:
    residuals = (_Residual(output_count) for _ in range(residual_count))
    return nn.Sequential(_build_convolution(input_count, output_count, 2), *residuals)


class _Upsampling(nn.Module):
    """Doubles the resolution and adds the encoder's features of that resolution."""

    def __init__(self, coarse_count: int, fine_count: int, output_count: int) -> None:
        super().__init__()
        self.projection = nn.Conv2d(coarse_count, fine_count, 1)
        self.mixing = _build_convolution(fine_count, output_count)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mixing(functional.interpolate(self.projection(coarse), scale_factor=2.0) + fine)


class BodyNetwork(nn.Module):
    """A U-Net from a window to keypoint maps and whole-window logits; see `estimator`."""

    def __init__(self) -> None:
        super().__init__()
        self.stride_4 = nn.Sequential(_build_convolution(3, 16, 2), _build_stage(16, 32, 1))
        self.stride_8 = _build_stage(32, 48, 2)
        self.stride_16 = _build_stage(48, 80, 2)
        self.summary = nn.Sequential(
            _build_stage(80, 96, 1), nn.Flatten(), nn.Linear(96 * 4 * 3, 192), nn.ReLU()
        )
        self.context = nn.Linear(192, 80)
        self.bottleneck = _Residual(80)
        self.up_8, self.up_4 = _Upsampling(80, 48, 48), _Upsampling(48, 32, 40)
        self.maps = nn.Conv2d(40, 4 * KEYPOINT_COUNT, 1)
        self.logits = nn.Linear(192, estimator.LOGIT_COUNT)

    def forward(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Map (n, 1, height, width) window codes to (n, 68, rows, columns) and (n, logits)."""
        codes = codes.float()
        is_far = (codes - (window.MAXIMUM_CODE - 1)).clamp(0, 1)
        reason = (codes - window.MAXIMUM_CODE).clamp(min=0)  # 1 for missing, 2 for out of view
        channels = torch.cat([codes * (2 / window.MAXIMUM_CODE), 1 - is_far, reason], dim=1)
        if self.training:
            channels = channels.contiguous(memory_format=torch.channels_last)
        fine = self.stride_4(channels)
        middle = self.stride_8(fine)
        coarse = self.stride_16(middle)
        summary = self.summary(coarse)
        coarse = self.bottleneck(coarse + self.context(summary)[:, :, None, None])
        return self.maps(self.up_4(self.up_8(coarse, middle), fine)), self.logits(summary)


class FinderNetwork(nn.Module):
    """A fully convolutional U-Net from a coarse frame to a map of necks; see `finder`."""

    def __init__(self) -> None:
        super().__init__()
        self.stride_4 = nn.Sequential(_build_convolution(4, 16, 2), _build_stage(16, 32, 1))
        self.stride_8 = _build_stage(32, 48, 1)
        self.stride_16 = _build_stage(48, 64, 2)
        self.up_8, self.up_4 = _Upsampling(64, 48, 48), _Upsampling(48, 32, 32)
        self.maps = nn.Conv2d(32, 4, 1)

    def forward(self, depth_m: Tensor) -> Tensor:
        """Map (n, 1, height, width) metres, 0 where missing, to (n, 4, rows, columns)."""
        is_valid = (depth_m * 10).clamp(max=1)
        filled_m = (depth_m + 8 * (1 - is_valid)).clamp(max=8)
        padded_m = functional.pad(filled_m, (1, 0, 1, 0), "replicate")
        steps_m = [filled_m - padded_m[:, :, 1:, :-1], filled_m - padded_m[:, :, :-1, 1:]]
        gradients = [(step_m * 6).clamp(-2, 2) for step_m in steps_m]
        channels = torch.cat([filled_m.log() - 1, is_valid, *gradients], dim=1)
        if self.training:
            channels = channels.contiguous(memory_format=torch.channels_last)
        fine = self.stride_4(channels)
        middle = self.stride_8(fine)
        return self.maps(self.up_4(self.up_8(self.stride_16(middle), middle), fine))
