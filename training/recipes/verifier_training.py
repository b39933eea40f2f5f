"""Trains the verifier of a built-in template with PyTorch, on a GPU if there is one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsign.detect.depth.scan import ANCHOR_LEVEL, LEVEL_MM
from depthsign.detect.depth.verifier import OUTPUT_COUNT, LayerVerifier
from depthsign.training.body.muon import create_optimizers
from depthsign.training.onnx_export import export_onnx
from depthsign.training.recipes.xo_windows import WindowDataset

GRID = 32
_BATCH_SIZE = 256
_POSITIVE_COUNT = _BATCH_SIZE // 3
_OUTPUT_UNITS = (1.0, 0.03, 0.03, 0.1)
"""The typical size of each output, which is the unit that it is learned in."""
_LAYERS = ((24, 4, 2, 1), (32, 3, 2, 1), (32, 3, 1, 1), (48, 3, 2, 1), (64, 4, 1, 0))
"""Channels, kernel size, stride and padding."""
_MINING_ROUND_COUNT = 6
_FAR_LEVEL = 255


class VerifierNetwork(nn.Module):
    """Maps (count, `GRID`, `GRID`) windows to (count, `OUTPUT_COUNT`) outputs."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        input_count = 2
        for channel_count, *geometry in _LAYERS:
            layers += [nn.Conv2d(input_count, channel_count, *geometry), nn.ReLU(inplace=True)]
            input_count = channel_count
        self.layers = nn.Sequential(*layers, nn.Conv2d(input_count, OUTPUT_COUNT, 1), nn.Flatten())
        self.output_units = nn.Buffer(torch.tensor(_OUTPUT_UNITS))

    def load_layers(self, verifier: LayerVerifier) -> None:
        """Copy the weights of a verifier in the format of version 0.1."""
        with torch.no_grad():
            for convolution, layer in zip(self.layers[::2], verifier.layers, strict=True):
                convolution.weight.copy_(torch.from_numpy(layer.weights).permute(0, 3, 1, 2))
                convolution.bias.copy_(torch.from_numpy(layer.biases))
            convolution.weight /= self.output_units.view(-1, 1, 1, 1)
            convolution.bias /= self.output_units

    def forward(self, windows: Tensor) -> Tensor:
        """The two channels are the whole depth range, and the part near the anchor magnified."""
        relative = windows.float().unsqueeze(1) - ANCHOR_LEVEL
        channels = torch.cat([relative / 64, (relative / 20).clamp(-2, 2)], dim=1)
        return self.layers(channels) * self.output_units


def train_verifier(
    seed: int,
    dataset: WindowDataset,
    step_count: int,
    is_symmetric: bool,
    initial: LayerVerifier | None = None,
) -> VerifierNetwork:
    """Train a verifier. Negatives are drawn in proportion to their difficulty.

    Args:
        seed: The random seed.
        dataset: The windows.
        step_count: The number of batches.
        is_symmetric: Whether a mirrored positive is also a positive.
        initial: The weights to start from; random if None.

    Returns:
        The network, on the CPU.
    """
    torch.manual_seed(seed)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    positives, negatives = (
        torch.from_numpy(windows[:, : GRID**2].reshape(-1, GRID, GRID)).to(device)
        for windows in (dataset.positives, dataset.negatives)
    )
    corrections = torch.from_numpy(dataset.corrections).to(device)
    network = VerifierNetwork()
    if initial:
        network.load_layers(initial)
    network.to(device, memory_format=torch.channels_last)
    optimizers = create_optimizers(network, (f"layers.{2 * len(_LAYERS)}.weight",))
    peak_rate = 1.5e-3 if initial else 6e-3
    labels = (torch.arange(_BATCH_SIZE, device=device) < _POSITIVE_COUNT).float()
    mirror_signs = torch.tensor([-1.0, 1.0, 1.0], device=device)
    weights = torch.ones(len(negatives), device=device)
    for steps in torch.arange(step_count).chunk(_MINING_ROUND_COUNT):
        if steps[0]:
            weights = _compute_probabilities(network, negatives).sqrt() + 0.02
        drawn = torch.multinomial(weights, len(steps) * (_BATCH_SIZE - _POSITIVE_COUNT), True)
        for step, negative_rows in zip(steps.tolist(), drawn.view(len(steps), -1), strict=True):
            rows = torch.randint(len(positives), (_POSITIVE_COUNT,), device=device)
            windows = torch.cat([positives[rows], negatives[negative_rows]])
            targets = corrections[rows]
            if is_symmetric and step % 2:
                windows, targets = windows.flip(2), targets * mirror_signs
            outputs = _run_network(network, _augment_windows(windows))
            errors = (outputs[:_POSITIVE_COUNT, 1:] - targets) / network.output_units[1:]
            loss = functional.binary_cross_entropy_with_logits(outputs[:, 0], labels)
            loss += 0.1 * functional.smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.3)
            network.zero_grad()
            loss.backward()
            progress = (step + 0.5) / step_count
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = peak_rate * min(20 * progress, 1 - progress)
                optimizer.step()
    return network.to("cpu", memory_format=torch.contiguous_format)


def export_verifier(network: VerifierNetwork) -> bytes:
    """Serialize a verifier as ONNX, for any number of uint8 windows."""
    example = torch.zeros((2, GRID, GRID), dtype=torch.uint8)
    return export_onnx(network, example, dynamic_axes=[0])


def _run_network(network: VerifierNetwork, windows: Tensor) -> Tensor:
    # bfloat16 is about twice as fast on a processor that has it, and far slower on one without.
    has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16):
        return network(windows).float()


def _compute_probabilities(network: VerifierNetwork, windows: Tensor) -> Tensor:
    with torch.no_grad():
        outputs = [_run_network(network, batch) for batch in windows.split(_BATCH_SIZE)]
    return torch.cat(outputs)[:, 0].sigmoid()


def _augment_windows(windows: Tensor) -> Tensor:
    """Apply depth gain, tilt, white and wavy noise, and missing patches and pixels."""
    count, device = len(windows), windows.device
    gain, tilt_x, tilt_y, noise = torch.randn((4, count, 1, 1), device=device)
    wave_draw, patch_draw, speckle_draw = torch.rand((3, count, 1, 1), device=device)
    ramp = torch.linspace(-9, 9, GRID, device=device)
    cell_count = int(torch.randint(5, 15, ()))
    coarse = torch.randn((count, 2, cell_count, cell_count), device=device)
    waves, patches = functional.interpolate(coarse, GRID, mode="bicubic").unbind(1)
    uniform = torch.rand(windows.shape, device=device)
    values = (windows.float() - ANCHOR_LEVEL) * (0.2 * gain).exp() + ANCHOR_LEVEL
    values += tilt_x * ramp + tilt_y * ramp[:, None] + (uniform - 0.5) * 8 * noise
    # A quarter of the windows get waves of 20 to 55 mm, and about as many get visible patches.
    values += waves * (wave_draw < 0.25) * (20 + 140 * wave_draw) / LEVEL_MM
    is_missing = (windows == _FAR_LEVEL) | (patches > 0.5 + 4 * patch_draw)
    is_missing |= uniform < 2 * speckle_draw - 1.85
    return values.clamp(0, _FAR_LEVEL).masked_fill(is_missing, _FAR_LEVEL)
