"""Plots precision against recall, and recall against false positives."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from depthsign.training.figures import PrecisionRecallCurve


def plot_curves(
    curves: Mapping[str, PrecisionRecallCurve],
    *,
    threshold: float | None = None,
    event_sweep: Sequence[Mapping[str, float]] = (),
    gesture_count: int = 0,
) -> bytes:
    """Plot two panels for boxes and one for events, side by side.

    Args:
        curves: The box curves by legend entry; empty for no box panels.
        threshold: The score at which to mark each curve.
        event_sweep: The result of `Evaluation.sweep_thresholds`.
        gesture_count: The number of labelled gestures; 0 for no event panel.

    Returns:
        A PNG file.
    """
    panel_count = 2 * bool(curves) + bool(gesture_count)
    figure = Figure(figsize=(4.6 * panel_count, 4), layout="constrained")
    panels = list(figure.subplots(1, panel_count, squeeze=False)[0])
    if curves:
        _plot_boxes(panels[0], panels[1], curves, threshold)
    if gesture_count:
        _plot_events(panels[-1], event_sweep, gesture_count)
    for panel in panels:
        panel.set_ylim(0, 1.03)
        panel.grid(alpha=0.3)
    figure.savefig(file := io.BytesIO(), format="png", dpi=110)
    return file.getvalue()


def _plot_boxes(
    precision_panel: Axes,
    recall_panel: Axes,
    curves: Mapping[str, PrecisionRecallCurve],
    threshold: float | None,
) -> None:
    lines = []
    for curve in curves.values():
        count = 0 if threshold is None else int((curve.score >= threshold).sum())
        style: dict[str, Any] = {"marker": "o", "markevery": [count - 1] if count else []}
        lines += precision_panel.plot(curve.recall, curve.precision, "-", **style)
        recall_panel.plot(curve.false_count, curve.recall, "-", **style)
    precision_panel.set(title="Boxes", xlabel="recall", ylabel="precision", xlim=(0, 1.03))
    recall_panel.set(title="Boxes", xlabel="false positives", ylabel="recall")
    max_false_count = max(int(curve.false_count.max(initial=0)) for curve in curves.values())
    _set_count_axis(recall_panel, max_false_count)
    # Matplotlib renders the text between two dollar signs as mathematics.
    precision_panel.legend(lines, [name.replace("$", r"\$") for name in curves], loc="lower left")


def _plot_events(panel: Axes, sweep: Sequence[Mapping[str, float]], gesture_count: int) -> None:
    points = {(row["false"], row["found"] / gesture_count): row["threshold"] for row in sweep}
    panel.plot(*zip(*points, strict=True), "o-", color="black", markersize=4)
    for point, threshold in points.items():
        panel.annotate(f"{threshold:g}", point, (4, -11), textcoords="offset points", fontsize=7)
    panel.set(title="Events, by threshold", xlabel="false events", ylabel="recall")
    _set_count_axis(panel, max(false_count for false_count, _ in points))


def _set_count_axis(panel: Axes, max_count: float) -> None:
    panel.set_xscale("symlog", linthresh=1, linscale=0.3)
    panel.xaxis.set_major_formatter("{x:.0f}")
    panel.set_xlim(-0.3, max(10, 1.5 * max_count))
