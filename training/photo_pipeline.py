"""From labelled photos to a HOG or a cascade model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from depthsign.detect.errors import InputError
from depthsign.detect.files import check_output_path, is_own_image, write_image
from depthsign.detect.model import Model
from depthsign.training.settings import TrainingSettings

PHOTO_OPTIONS = {
    "hog": ("window", "plain", "cell_size", "svm_lambda", "mining_rounds", "effort", "picture"),
    "cascade": (
        "window",
        "stages",
        "hit_rate",
        "false_alarm_rate",
        "samples",
        "tree_depth",
        "features",
        "tilted",
    ),
}
"""The options of each method for photos."""


def train_photo_model(
    method: str,
    labels_path: Path | None,
    positives_path: Path | None,
    negative_paths: Sequence[Path],
    settings: TrainingSettings,
    *,
    label: str | None,
    orientation: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Model:
    """Train a detector of one object.

    Args:
        method: "hog" or "cascade".
        labels_path: Boxes on photos, in any format that `read_labels` opens.
        positives_path: Crops of the object, or one image of it.
        negative_paths: Photos, or directories of photos, without the object.
        settings: How to train.
        label: The label to learn, or the name of the crops.
        orientation: The `rotate` and `mirror` to apply to each photo.
        options: Values of the method's `PHOTO_OPTIONS`.

    Returns:
        The model.
    """
    # Imported on demand, because each method loads its own kernels.
    from depthsign.training.photos.examples import load_photo_examples

    arguments = dict(options)
    if image_path := arguments.pop("picture", None):
        image_path = Path(image_path)
        if image_path.suffix.lower() != ".png":
            raise InputError(f"--picture {image_path}: the name must end in .png")
        check_output_path(image_path, is_replaceable=is_own_image)
    settings.progress("reading the positives", 0.0)
    examples = load_photo_examples(
        labels_path,
        positives_path,
        negative_paths,
        label,
        settings.aspect,
        rotate=orientation.get("rotate", 0),
        mirror=orientation.get("mirror", False),
    )
    arguments |= {name: getattr(settings, name) for name in ("flip", "seed", "threads", "progress")}
    if method == "cascade":
        from depthsign.training.cascade.pipeline import train_cascade

        return train_cascade(examples, **arguments)

    from depthsign.detect.drawing import encode_image
    from depthsign.training.hog.pipeline import train_hog
    from depthsign.training.hog.visualization import draw_templates

    model = train_hog(examples, **arguments)
    if image_path:
        write_image(image_path, encode_image(draw_templates(model)))
    return model
