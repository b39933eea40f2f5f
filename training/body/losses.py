"""Augmentation and losses of the body network and the person finder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsign.detect.body import estimator, finder, window
from depthsign.detect.person import MIRRORED_INDICES

_KEYPOINT_WEIGHTS = (0.7,) * 5 + (1.4, 1.4, 1.8, 1.8, 3.5, 3.5) + (0.4, 0.4) + (0.6,) * 4
"""Hands are the hardest keypoints, and gestures depend on them most."""
_HANDS = slice(9, 11)
_HIDDEN_WEIGHT = 0.2
_HEAT_SIGMA_CELLS = 0.65


class BodyLoss(nn.Module):
    """Augments a batch of `shards.BODY_FIELDS`, and computes the body network's loss on it."""

    centres_m: Tensor
    neighbours: Tensor
    units_m: Tensor
    weights: Tensor
    mirrored_indices: Tensor
    cells_m: Tensor
    half_size_m: Tensor
    neck_m: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        size, neck = torch.tensor(
            [[window.WIDTH, window.HEIGHT], [window.NECK_COLUMN, window.NECK_ROW]]
        )
        cells = torch.stack(torch.meshgrid(*map(torch.arange, size), indexing="xy"), dim=2)
        buffers = {
            "centres_m": torch.tensor(estimator.MAP_CENTRES_M).float().flatten(1).T,
            "neighbours": torch.cartesian_prod(*[torch.arange(-2, 3)] * 2),
            "units_m": torch.tensor(estimator.MAP_OFFSET_UNITS_M).float(),
            "weights": torch.tensor(_KEYPOINT_WEIGHTS),
            "mirrored_indices": torch.tensor(MIRRORED_INDICES),
            "cells_m": (cells + 0.5 - neck) * window.CELL_M,
            "half_size_m": size * window.CELL_M / 2,
            "neck_m": neck * window.CELL_M,
        }
        for name, value in buffers.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, codes: Tensor, points: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss, and each example's sampling weight for later batches."""
        codes, points, targets = self.augment_windows(codes, points, targets)
        with torch.autocast("cuda", torch.bfloat16, enabled=codes.is_cuda):
            maps, logits = self.network(codes)
        is_known = ~points[:, :, 0].isnan()
        visibility = targets[:, estimator.VISIBILITY_LOGITS].nan_to_num(1)
        weights = is_known * self.weights * (_HIDDEN_WEIGHT + (1 - _HIDDEN_WEIGHT) * visibility)
        losses = self._compute_keypoint_losses(maps, points.nan_to_num().clamp(-3, 3))
        classification = functional.binary_cross_entropy_with_logits(
            logits.float(), targets.nan_to_num(), (~targets.isnan()).float(), reduction="none"
        )
        decisions = classification[:, : estimator.VISIBILITY_LOGITS.start].sum(dim=1)
        visibility_loss = classification[:, estimator.VISIBILITY_LOGITS].mean()
        loss = (losses * weights).mean() + 1.2 * decisions.mean() + visibility_loss
        is_real = is_known[:, 1] & targets[:, estimator.VISIBILITY_LOGITS.start].isnan()
        visible_losses = losses.detach() * is_known * visibility
        hand_losses, body_losses = visible_losses[:, _HANDS].amax(dim=1), visible_losses.mean(dim=1)
        difficulty = 3 * decisions.detach().clamp(max=1).sqrt()
        difficulty += (hand_losses / 2 - 1.7).clamp(0, 1) + (body_losses - 2.2).clamp(0, 1)
        is_frontal = points[:, 3, 0] - points[:, 4, 0] > 0.15
        is_gesturing = is_frontal & (points[:, _HANDS, 1] < 0.35).any(dim=1)
        priority = (1 + is_real) * (1 + 0.7 * is_gesturing)
        return loss, (0.2 + 0.5 * is_known[:, 1] + difficulty) * priority

    def _compute_keypoint_losses(self, maps: Tensor, points: Tensor) -> Tensor:
        """Return (n, 17): cross-entropy and L1 offset error over 5x5 cells at each keypoint."""
        count, _, row_count, column_count = maps.shape
        maps = maps.permute(0, 2, 3, 1).reshape(count, -1, 4, len(self.weights))
        cells = (points[..., :2] - self.centres_m[0, :2]) / estimator.MAP_CELL_M
        x, y = cells[:, None].unbind(dim=3)
        x, y = x.clamp(0, column_count - 1), y.clamp(0, row_count - 1)
        columns = x.round().clamp(2, column_count - 3) + self.neighbours[:, :1]
        rows = y.round().clamp(2, row_count - 3) + self.neighbours[:, 1:]
        distances = (columns - x).square() + (rows - y).square()
        heat = (distances * (-0.5 / _HEAT_SIGMA_CELLS**2)).softmax(dim=1)
        indices = (rows * column_count + columns).long()
        local = maps.gather(1, indices[:, :, None].expand(-1, -1, 4, -1)).float()
        votes_m = self.centres_m[indices] + local[:, :, 1:].transpose(2, 3) * self.units_m
        errors_m = (votes_m - points[:, None]).abs().sum(dim=3)
        log_totals = maps[:, :, 0].float().logsumexp(dim=1)
        return log_totals + (heat * (9 * errors_m - local[:, :, 0])).sum(dim=1)

    def augment_windows(
        self, codes: Tensor, points: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Mirror, scale and roll each window, and shift it as an inexact neck estimate would."""
        count = len(codes)
        normal = torch.randn(7, count, 1, device=codes.device)
        uniform = torch.rand(2, count, 1, device=codes.device)
        is_mirrored, scale, roll = uniform[0] < 0.5, (0.05 * normal[0]).exp(), 0.05 * normal[1]
        sigma_m = 0.03 + 0.11 * uniform[1] ** 4
        shift_m = (normal[2:5, :, 0].T * sigma_m).clamp(-0.3, 0.3)[:, None]
        sign, cosine, sine = 1 - 2 * is_mirrored.float(), roll.cos(), roll.sin()
        rotation = torch.stack([sign * cosine, sign * sine, -sine, cosine], dim=2).view(-1, 2, 2)
        scale, gain = scale[..., None], (scale * (0.06 * normal[5]).exp())[..., None]

        moved_m = (self.cells_m.view(1, -1, 2) - shift_m[..., :2]) / scale
        sources_m = (
            moved_m[..., :1] * rotation[:, None, :, 0] + moved_m[..., 1:] * rotation[:, None, :, 1]
        )
        grid = ((sources_m + self.neck_m) / self.half_size_m - 1).view(count, *self.cells_m.shape)
        codes = functional.grid_sample(codes[:, None].float(), grid, "nearest", "border", False)
        noise = torch.randn_like(codes) * (0.6 * normal[6, :, :, None, None])
        waves, is_missing = _sample_sensor_faults(codes)
        moved = codes * gain[..., None] + shift_m[..., 2:, None] / window.CODE_M + noise + waves
        moved = moved.round().clamp(-window.MAXIMUM_CODE, window.MAXIMUM_CODE)
        codes = torch.where(codes.abs() < window.MAXIMUM_CODE, moved, codes)
        codes.masked_fill_(is_missing & (codes != window.OUT_OF_VIEW_CODE), window.MISSING_CODE)

        points = torch.where(is_mirrored[..., None], points[:, self.mirrored_indices], points)
        points = torch.cat([points[..., :2] @ rotation * scale, points[..., 2:] * gain], dim=2)
        visibility = targets[:, estimator.VISIBILITY_LOGITS]
        visibility = torch.where(is_mirrored, visibility[:, self.mirrored_indices], visibility)
        decisions = targets[:, : estimator.VISIBILITY_LOGITS.start]
        return codes, points + shift_m, torch.cat([decisions, visibility], dim=1)


def _sample_sensor_faults(codes: Tensor) -> tuple[Tensor, Tensor]:
    """Sample waves of 20 to 55 mm, in codes, and missing patches, each for an eighth of a batch."""
    coarse = torch.randn(len(codes), 2, 28, 24, device=codes.device)
    waves, patches = functional.interpolate(coarse, codes.shape[2:], mode="bilinear").chunk(2, 1)
    wave_draw, patch_draw = 8 * torch.rand(2, len(codes), 1, 1, 1, device=codes.device)
    amplitude_m = (wave_draw < 1) * (0.03 + 0.05 * wave_draw)  # interpolation keeps two thirds
    return waves * (amplitude_m / window.CODE_M), patches > 0.4 + 0.6 * patch_draw.square()


class FinderLoss(nn.Module):
    """Augments a batch of `shards.FINDER_FIELDS`, and computes the finder's focal loss on it."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, coarse_mm: Tensor, necks: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss, and each example's sampling weight for later batches."""
        count, device = len(necks), necks.device
        scale = (0.06 * torch.randn(count, 1, 1, 1, device=device)).exp()
        is_mirrored = torch.rand(count, 1, 1, 1, device=device) < 0.5
        depth_m = coarse_mm[:, None] * (0.001 * scale)
        with torch.autocast("cuda", torch.bfloat16, enabled=necks.is_cuda):
            maps = self.network(torch.where(is_mirrored, depth_m.flip(3), depth_m))
        logits, right, down, log_depth = maps.float().split(1, dim=1)
        x, y, z_m, presence = necks[..., None, None].unbind(dim=2)
        x, z_m = torch.where(is_mirrored, coarse_mm.shape[2] - x, x), z_m * scale
        row_count, column_count = logits.shape[2:]
        x, y = x / finder.CELL_PX - 0.5, y / finder.CELL_PX - 0.5
        rows = torch.arange(row_count, device=device)[:, None]
        columns = torch.arange(column_count, device=device)
        distances = (x.clamp(0, column_count - 1).round() - columns).square()
        distances = distances + (y.clamp(0, row_count - 1).round() - rows).square()
        sigmas = (0.09 * finder.COARSE_FOCAL / finder.CELL_PX / z_m).clamp(min=0.7)
        closeness = (-0.5 * distances / sigmas.square()).exp()
        heat = closeness * (presence == 1)
        is_peak = (heat == 1).any(dim=1, keepdim=True)
        tolerated = (closeness * (presence != 0)).amax(dim=1, keepdim=True)
        probabilities = logits.sigmoid()
        misses = is_peak * (1 - probabilities).square() * functional.softplus(-logits)
        false_alarms = (1 - tolerated) ** 4 * probabilities.square() * functional.softplus(logits)
        classification = (misses + false_alarms).sum(dim=(1, 2, 3))
        errors = ((columns + right - x).abs() + (rows + down - y).abs()) * 0.5
        errors = errors + 8 * (log_depth - z_m.log()).abs()
        weights = heat.square() * (heat == heat.amax(dim=1, keepdim=True))
        weights = weights / weights.sum(dim=(2, 3), keepdim=True).clamp(min=1)
        loss = classification.mean() + (errors * weights).sum() / count
        return loss, 1 + classification.detach().clamp(max=2)
