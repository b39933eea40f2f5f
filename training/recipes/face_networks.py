"""The two convolutional verifiers of `face`, and their training in PyTorch."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional
from torch.optim.lr_scheduler import OneCycleLR

from depthsign.detect.hog.pyramid import Pyramid, scale_poses
from depthsign.detect.hog.verifier import OUTPUT_COUNT, ConvolutionalVerifier, invert_corrections
from depthsign.training.body.muon import Muon
from depthsign.training.hog.dataset import HogDataset
from depthsign.training.onnx_export import export_onnx
from depthsign.training.photos.augmentation import Augmentation, generate_view, sample_patch
from depthsign.training.photos.examples import Positive
from depthsign.training.recipes.face_variants import (
    CANVAS_BOX,
    CANVAS_PX,
    CROP_PX,
    MARGIN_PX,
    generate_variant,
)

type Images = NDArray[np.uint8]
"""(count, side, side)."""

PATCH_SCALE = 0.9
"""Under 1, because the crops have no real context around the head."""
AUGMENTATION = Augmentation(
    yaw_deg=22,
    pitch_deg=25,
    mirror=True,
    contrast=0.6,
    shading=0.35,
    blur_px=0.6,
    noise_levels=8,
    occlusion=0.2,
    truncation=0.25,
    shadow=0.8,
    binarization=0.09,
    underexposure=0.07,
    compression=0.1,
)
BLURRED = Augmentation(
    mirror=True, contrast=0.4, shading=0.3, blur_px=2.2, noise_levels=6, compression=0.4
)
BLURRED_FRACTION = 0.3
NEGATIVES_PER_POSITIVE = 1.5
PATCHES_PER_VIEW = 2
RESCORING_EPOCHS = 8
"""Each negative is rescored once in this many epochs."""
BATCH_SIZE = 128
LABEL_NOISE = 0.02
"""The assumed fraction of positives that show no face: a wrong crop, or excessive augmentation."""
CORRECTION_WEIGHT = 0.15
CALIBRATION_COUNT = 500
"""The number of positives, and of negatives, that calibrate the quantization."""


@dataclass(frozen=True)
class NetworkConfig:
    """The architecture and the training length of one verifier."""

    side_px: int
    layers: tuple[tuple[int, int, int, int], ...]
    """The channels, kernel size, stride and padding of each convolution."""
    hidden_count: int
    max_pose_error: float
    """The maximum standard deviation of a positive's misalignment, in CORRECTION_UNITS."""
    epochs: int
    uses_muon: bool
    """Muon needs fewer steps than AdamW, but each costs more, which a small network notices."""


FAST_NETWORK = NetworkConfig(
    side_px=24,
    layers=((16, 4, 2, 1), (32, 3, 2, 1), (32, 3, 1, 0)),
    hidden_count=64,
    max_pose_error=1.4,
    epochs=36,
    uses_muon=False,
)
ACCURATE_NETWORK = NetworkConfig(
    side_px=32,
    layers=((24, 4, 2, 1), (24, 3, 1, 0), (48, 3, 2, 1), (48, 3, 1, 0), (64, 3, 1, 0)),
    hidden_count=128,
    max_pose_error=0.9,
    epochs=32,
    uses_muon=True,
)


class PatchNetwork(nn.Module):
    """Maps uint8 (count, side, side) patches to (count, OUTPUT_COUNT) outputs."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs, side = 1, config.side_px
        for channels, kernel_px, stride, padding in config.layers:
            convolution = nn.Conv2d(inputs, channels, kernel_px, stride, padding, bias=False)
            layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            inputs, side = channels, (side + 2 * padding - kernel_px) // stride + 1
        hidden = nn.Linear(inputs * side**2, config.hidden_count)
        layers += [nn.Flatten(), hidden, nn.ReLU(), nn.Linear(config.hidden_count, OUTPUT_COUNT)]
        self.layers = nn.Sequential(*layers)

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        levels = patches.float().flatten(1)
        # The epsilon, in squared grey levels, keeps the noise of flat patches small.
        normalized = functional.layer_norm(levels, levels.shape[1:], eps=9.0)
        return self.layers(normalized.view(-1, 1, *patches.shape[1:]))


def train_patch_network(
    config: NetworkConfig,
    dataset: HogDataset,
    negatives: Images,
    rng: np.random.Generator,
    report: Callable[[str], None],
) -> ConvolutionalVerifier:
    """Train a verifier on fresh variants of the crops, against the negatives that it finds hard.

    Args:
        config: The architecture and the number of epochs.
        dataset: The face crops, and backgrounds for them.
        negatives: Canvases from `mine_canvases`.
        rng: The random generator.
        report: Receives a line of text after each epoch.

    Returns:
        The verifier.
    """
    torch.manual_seed(int(rng.integers(1 << 31)))
    network = PatchNetwork(config).to(memory_format=torch.channels_last)
    positive_count = len(dataset.positives)
    negative_count = round(NEGATIVES_PER_POSITIVE * positive_count)
    batch_count = (positive_count + negative_count) // BATCH_SIZE
    optimizers = _create_optimizers(network, config.uses_muon)
    step_count = config.epochs * PATCHES_PER_VIEW * batch_count
    schedules = [
        OneCycleLR(optimizer, 4e-3, step_count, pct_start=0.1, cycle_momentum=not config.uses_muon)
        for optimizer in optimizers
    ]
    is_positive = np.arange(positive_count + negative_count) < positive_count
    log_odds = np.full(len(negatives), -4.0)
    for epoch in range(config.epochs):
        if epoch:
            indices = slice(epoch % RESCORING_EPOCHS, None, RESCORING_EPOCHS)
            log_odds[indices] = _score_canvases(network, negatives[indices], config.side_px)
        priorities = 1 / (1 + np.exp(-log_odds - 2)) + 0.01
        chosen = rng.choice(len(negatives), negative_count, p=priorities / priorities.sum())
        views = _generate_views(dataset, dataset.positives, negatives[chosen], rng)
        losses = []
        network.train()
        for _ in range(PATCHES_PER_VIEW):
            deviations = rng.uniform(0.25, 1, len(views)) * config.max_pose_error
            deviations[~is_positive] *= 0.4
            errors = (rng.standard_normal((len(views), 4)) * deviations[:, None]).clip(-3, 3)
            patches = _extract_patches(views, errors, config.side_px)
            arrays = patches, is_positive, errors.astype(np.float32)
            for batch in np.array_split(rng.permutation(len(views)), batch_count):
                inputs, *targets = (torch.from_numpy(array[batch]) for array in arrays)
                loss = compute_loss(network(inputs), *targets)
                network.zero_grad()
                loss.backward()
                for optimizer, schedule in zip(optimizers, schedules, strict=True):
                    optimizer.step()
                    schedule.step()
                losses.append(loss.item())
        report(f"epoch {epoch + 1} of {config.epochs}: loss {np.mean(losses):.4f}")
    example = torch.zeros((2, config.side_px, config.side_px), dtype=torch.uint8)
    onnx_bytes = export_onnx(network.to(memory_format=torch.contiguous_format), example, [0])
    return ConvolutionalVerifier(onnx_bytes, config.side_px, PATCH_SCALE)


def quantize_verifier(
    verifier: ConvolutionalVerifier, dataset: HogDataset, rng: np.random.Generator
) -> ConvolutionalVerifier:
    """Convert every convolution but the first to 8-bit integers, which saves up to a fifth.

    Args:
        verifier: A result of `train_patch_network`.
        dataset: Its crops and backgrounds calibrate the range of each layer's outputs.
        rng: The random generator.

    Returns:
        The quantized verifier.
    """
    # Imported once `verifier` exists, because loading a network disables the runtime's telemetry.
    from onnxruntime import quantization

    model = onnx.load_from_string(verifier.onnx_bytes)
    size = CANVAS_PX, CANVAS_PX
    indices = rng.integers(len(dataset.positives), size=CALIBRATION_COUNT)
    positives = [dataset.positives[index] for index in indices]
    negatives = np.array([sample_patch(dataset.sample_background(rng), size, rng) for _ in indices])
    views = _generate_views(dataset, positives, negatives, rng)
    patches = _extract_patches(views, np.zeros((len(views), 4)), verifier.side_px)
    batches = iter([{model.graph.input[0].name: patches}])
    # With one input channel, the integer kernel is the slower one.
    first_layer = next(node.name for node in model.graph.node if node.op_type == "Conv")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "quantized.onnx"
        quantization.quantize_static(
            model,
            path,
            SimpleNamespace(get_next=lambda: next(batches, None)),
            quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Relu"],
            nodes_to_exclude=[first_layer],
            per_channel=True,
            reduce_range=True,  # With 7-bit weights, AVX2's 16-bit products cannot saturate.
            activation_type=quantization.QuantType.QUInt8,
        )
        return ConvolutionalVerifier(path.read_bytes(), verifier.side_px, verifier.patch_scale)


def compute_loss(
    outputs: torch.Tensor, is_positive: torch.Tensor, corrections: torch.Tensor
) -> torch.Tensor:
    """Compute the logistic loss plus, for positives, the Huber loss of the pose corrections.

    Args:
        outputs: (count, OUTPUT_COUNT).
        is_positive: bool (count,).
        corrections: (count, 4) targets, in CORRECTION_UNITS.

    Returns:
        The mean loss.
    """
    log_odds = outputs[:, 0]
    positive_loss = -torch.log(LABEL_NOISE + (1 - LABEL_NOISE) * torch.sigmoid(log_odds))
    pose_loss = functional.huber_loss(outputs[:, 1:], corrections, reduction="none").sum(1)
    positive_loss = positive_loss + CORRECTION_WEIGHT * pose_loss
    return torch.where(is_positive, positive_loss, functional.softplus(log_odds)).mean()


def _create_optimizers(network: PatchNetwork, uses_muon: bool) -> list[torch.optim.Optimizer]:
    """Muon, if used, takes the weights of all but the first and the last layer."""
    weights = [parameter for parameter in network.parameters() if parameter.ndim > 1]
    hidden = weights[1:-1] if uses_muon else []
    others = [p for p in network.parameters() if not any(p is weight for weight in hidden)]
    adamw = torch.optim.AdamW(others, weight_decay=0.05, fused=True)
    return [adamw, Muon(hidden)] if hidden else [adamw]


def _generate_views(
    dataset: HogDataset, positives: list[Positive], negatives: Images, rng: np.random.Generator
) -> Images:
    """Augment `positives`, then `negatives`.

    Some negatives get the positives' changes too, so that no artifact reveals the class.
    """

    def augment_canvas(canvas: NDArray[np.uint8]) -> NDArray[np.uint8]:
        augmentation = BLURRED if rng.random() < BLURRED_FRACTION else AUGMENTATION
        example, size = Positive(canvas, CANVAS_BOX), (CROP_PX, CROP_PX)
        return generate_view(example, size, augmentation, rng, MARGIN_PX)

    def augment_crop(crop: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return augment_canvas(generate_variant(crop, dataset.sample_background(rng), rng))

    views = [augment_crop(positive.pixels) for positive in positives]
    for canvas, choice in zip(negatives, rng.random(len(negatives)), strict=True):
        if choice < 0.2:
            views.append(augment_crop(canvas[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]))
        elif choice < 0.4:
            views.append(augment_canvas(canvas))
        else:
            views.append(canvas[:, ::-1] if choice < 0.7 else canvas)
    return np.array(views)


def _extract_patches(canvases: Images, errors: NDArray[np.floating], side_px: int) -> Images:
    """Resample each canvas as the scanner would, at a pose that its row of `errors` corrects."""
    patches = []
    for start in range(0, len(canvases), 256):
        column = canvases[start : start + 256]
        poses = np.tile(np.array([CANVAS_PX / 2, 0, CROP_PX, 0], np.float32), (len(column), 1))
        poses[:, 1] = (np.arange(len(column)) + 0.5) * CANVAS_PX
        poses = scale_poses(invert_corrections(poses, errors[start : start + 256]), PATCH_SCALE)
        pyramid = Pyramid(column.reshape(-1, CANVAS_PX), [1, 5 / 6, 2 / 3])
        patches.append(pyramid.extract_patches(poses, (side_px, side_px)).transpose(1, 0, 2))
    return np.ascontiguousarray(np.concatenate(patches))


@torch.no_grad()
def _score_canvases(network: PatchNetwork, canvases: Images, side_px: int) -> NDArray[np.float32]:
    patches = torch.from_numpy(_extract_patches(canvases, np.zeros((len(canvases), 4)), side_px))
    network.eval()
    return torch.cat([network(batch)[:, 0] for batch in patches.split(BATCH_SIZE)]).numpy()
