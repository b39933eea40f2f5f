"""OpenCV's Haar cascade XML. Both of its layouts are read, and the current one is written."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from depthsign.detect.cascade.classifier import Cascade
from depthsign.detect.errors import InputError
from depthsign.detect.files import write_atomically
from depthsign.detect.model import Model

MAX_XML_BYTES = 32 << 20
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)

type Feature = tuple[list[list[float]], bool]
"""Three rows of x, y, width, height and weight; and whether they are tilted."""
type Node = tuple[Feature, float, list[int], list[float]]
"""The feature, the threshold, each branch's node in the tree (0 for a leaf), and the leaves."""
type Stage = tuple[float, list[list[Node]]]
"""The threshold and the trees."""


def read_cascade_xml(path: Path) -> Model:
    """Read a Haar cascade.

    Args:
        path: The XML file.

    Returns:
        A model of kind "cascade", whose label is the file's stem without `haarcascade_`.

    Raises:
        InputError: The file is unreadable, damaged or of an unsupported kind.
    """
    try:
        if (byte_count := path.stat().st_size) > MAX_XML_BYTES:
            raise ValueError(f"{byte_count:,} bytes exceed the limit of {MAX_XML_BYTES >> 20} MB")
        root = _parse_cascade_element(path)
        window, stages = (
            _read_old_layout(root) if root.find("size") is not None else _read_new_layout(root)
        )
        cascade = _assemble_cascade(window, stages)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file ({error.strerror})") from error
    except (ValueError, LookupError, OverflowError, ElementTree.ParseError) as error:
        raise InputError(
            f"{path}: invalid cascade ({error}); pass a Haar cascade in OpenCV's XML format, "
            "or train one with `depthsign train --method cascade`"
        ) from error
    return cascade.pack_model(path.stem.removeprefix("haarcascade_"), str(path))


def write_cascade_xml(cascade: Cascade, path: Path) -> None:
    """Write `cascade` to `path` atomically, in the format that `cv2.CascadeClassifier` loads."""
    storage = Element("opencv_storage")
    root = SubElement(storage, "cascade", type_id="opencv-cascade-classifier")
    tree_starts = np.flatnonzero(cascade.find_roots())
    trees = np.split(np.arange(len(cascade.rects)), tree_starts[1:])
    bounds = np.searchsorted(tree_starts, [0, *np.cumsum(cascade.stage_sizes)])
    _add_element(root, "stageType", "BOOST")
    _add_element(root, "featureType", "HAAR")
    _add_element(root, "height", cascade.window[1])
    _add_element(root, "width", cascade.window[0])
    _add_element(SubElement(root, "stageParams"), "maxWeakCount", np.diff(bounds).max())
    _add_element(SubElement(root, "featureParams"), "maxCatCount", 0)
    _add_element(root, "stageNum", len(cascade.stage_sizes))
    stages = SubElement(root, "stages")
    for first, end, threshold in zip(bounds, bounds[1:], cascade.stage_thresholds, strict=False):
        stage = SubElement(stages, "_")
        _add_element(stage, "maxWeakCount", end - first)
        _add_element(stage, "stageThreshold", threshold)
        classifiers = SubElement(stage, "weakClassifiers")
        for nodes in trees[first:end]:
            _add_tree(SubElement(classifiers, "_"), cascade, nodes.tolist())
    features = SubElement(root, "features")
    for rects, weights, tilted in zip(cascade.rects, cascade.weights, cascade.tilted, strict=True):
        feature = SubElement(features, "_")
        container = SubElement(feature, "rects")
        for index in range(3 if weights[2] else 2):
            _add_element(container, "_", *rects[index], weights[index])
        _add_element(feature, "tilted", int(tilted))
    ElementTree.indent(storage)
    with write_atomically(path) as file:
        file.write(b'<?xml version="1.0"?>\n' + ElementTree.tostring(storage) + b"\n")


def _add_tree(tree: Element, cascade: Cascade, nodes: list[int]) -> None:
    numbers: list[Any] = []
    leaves: list[Any] = []
    for position, node in enumerate(nodes):
        for child, leaf in zip(cascade.children[node], cascade.leaves[node], strict=True):
            numbers.append(position + child if child else -len(leaves))
            if not child:
                leaves.append(leaf)
        numbers += [node, cascade.thresholds[node]]
    _add_element(tree, "internalNodes", *numbers)
    _add_element(tree, "leafValues", *leaves)


def _add_element(parent: Element, tag: str, *values: Any) -> None:
    tokens = (f"{value:.9e}" if isinstance(value, np.floating) else str(value) for value in values)
    SubElement(parent, tag).text = " ".join(tokens)


def _parse_cascade_element(path: Path) -> Element:
    # OpenCV skips comments that XML forbids: those with "--", or in another encoding. Their line
    # breaks are kept for the line numbers in errors.
    data = _COMMENT.sub(lambda match: b"\n" * match[0].count(b"\n") or b" ", path.read_bytes())
    data = data.lstrip()
    if b"<!doctype html" in data[:1000].lower():
        raise ValueError("the file is an HTML web page, not the raw XML")
    if b"<!ENTITY" in data:
        raise ValueError("the file defines XML entities")
    storage = ElementTree.fromstring(data)
    if storage.tag != "opencv_storage" or not len(storage):
        raise ValueError(f"expected a non-empty <opencv_storage>, got <{storage.tag[:40]}>")
    feature_type = storage[0].findtext("featureType", "HAAR").strip()
    if feature_type != "HAAR":
        raise ValueError(f"featureType must be HAAR, got {feature_type[:20]}")
    return storage[0]


def _read_new_layout(root: Element) -> tuple[list[float], list[Stage]]:
    container = _find_child(root, "stages")
    features = dict(enumerate(_read_feature(feature) for feature in _find_child(root, "features")))
    stages = [
        (
            _read_number(stage, "stageThreshold"),
            [_read_new_tree(tree, features) for tree in _find_child(stage, "weakClassifiers")],
        )
        for stage in container
    ]
    return [_read_number(root, "width"), _read_number(root, "height")], stages


def _read_new_tree(tree: Element, features: dict[int, Feature]) -> list[Node]:
    numbers, leaves = (
        _read_numbers(_find_child(tree, tag)) for tag in ("internalNodes", "leafValues")
    )
    if not numbers or len(numbers) != 4 * (len(leaves) - 1):
        raise ValueError(
            f"{len(numbers)} internalNodes values do not match {len(leaves)} leafValues"
        )
    nodes = []
    for first in range(0, len(numbers), 4):
        left, right, feature = map(int, numbers[first : first + 3])
        if feature not in features or -min(left, right) >= len(leaves):
            raise ValueError(
                f"internalNodes {left} {right} {feature} refers to a missing leaf or feature"
            )
        values = [0.0 if branch > 0 else leaves[-branch] for branch in (left, right)]
        nodes.append((features[feature], numbers[first + 3], [max(left, 0), max(right, 0)], values))
    return nodes


def _read_old_layout(root: Element) -> tuple[list[float], list[Stage]]:
    stages = []
    for stage in _find_child(root, "stages"):
        if _read_number(stage, "next", -1) != -1:
            raise ValueError("<next> must be -1: stages that form a tree are not supported")
        trees = [[_read_old_node(node) for node in tree] for tree in _find_child(stage, "trees")]
        stages.append((_read_number(stage, "stage_threshold"), trees))
    return _read_numbers(_find_child(root, "size")), stages


def _read_old_node(node: Element) -> Node:
    sides = ("left", "right")
    children = [int(_read_number(node, f"{side}_node", 0)) for side in sides]
    leaves = [
        0.0 if child else _read_number(node, f"{side}_val")
        for side, child in zip(sides, children, strict=True)
    ]
    return (
        _read_feature(_find_child(node, "feature")),
        _read_number(node, "threshold"),
        children,
        leaves,
    )


def _read_feature(feature: Element) -> Feature:
    rects = [_read_numbers(rect) for rect in _find_child(feature, "rects")]
    if not 1 <= len(rects) <= 3 or any(len(rect) != 5 for rect in rects):
        raise ValueError(
            f"<rects> must have 1 to 3 rows of 5 numbers, got {len(rects)} rows: {rects[:3]}"
        )
    return rects + [[0.0] * 5] * (3 - len(rects)), _read_number(feature, "tilted", 0) != 0


def _assemble_cascade(window: list[float], stages: list[Stage]) -> Cascade:
    if not stages:
        raise ValueError("<stages> is empty")
    arrays: dict[str, list[Any]] = defaultdict(list, window=window)
    for stage_threshold, trees in stages:
        arrays["stage_thresholds"].append(stage_threshold)
        arrays["stage_sizes"].append(sum(map(len, trees)))
        for tree in trees:
            linked = sorted(child for node in tree for child in node[2] if child)
            if linked != list(range(1, len(tree))):
                raise ValueError(f"a tree of {len(tree)} nodes has the child indices {linked[:9]}")
            for position, ((rects, tilted), threshold, children, leaves) in enumerate(tree):
                if any(0 < child <= position for child in children):
                    raise ValueError(f"node {position} of a tree links back to {children}")
                arrays["rects"].append([rect[:4] for rect in rects])
                arrays["weights"].append([rect[4] for rect in rects])
                arrays["tilted"].append(tilted)
                arrays["thresholds"].append(threshold)
                arrays["children"].append([child and child - position for child in children])
                arrays["leaves"].append(leaves)
    return Cascade.from_arrays(arrays)


def _find_child(parent: Element, tag: str) -> Element:
    if (child := parent.find(tag)) is None:
        raise ValueError(f"<{tag}> is missing")
    return child


def _read_numbers(element: Element) -> list[float]:
    return [float(token[:64]) for token in (element.text or "").split()]


def _read_number(parent: Element, tag: str, default: float | None = None) -> float:
    if default is not None and parent.find(tag) is None:
        return default
    numbers = _read_numbers(_find_child(parent, tag))
    if len(numbers) != 1:
        raise ValueError(f"<{tag}> must hold one number, got {len(numbers)}")
    return numbers[0]
