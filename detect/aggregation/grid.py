"""The 3x3 grid that gives an event its `cell`."""

from depthsign.detect.errors import InputError

Area = tuple[float, float, float, float]
"""x, y, width and height in normalized image coordinates."""

FULL_IMAGE_AREA: Area = (0.0, 0.0, 1.0, 1.0)


def validate_area(area: Area) -> Area:
    """Return `area` as a tuple, or raise `InputError` if it is empty or outside the image."""
    x, y, width, height = area
    if not (0 <= x < x + width <= 1.0001 and 0 <= y < y + height <= 1.0001):
        raise InputError(
            f"area {x:g},{y:g},{width:g},{height:g} is not inside the image; "
            "give X,Y,W,H as fractions, such as 0.2,0.1,0.6,0.8"
        )
    return x, y, width, height


def find_grid_cell(point: tuple[float, float], area: Area) -> tuple[int, int] | None:
    """Find the 3x3 grid cell that contains a point.

    Args:
        point: Normalized image coordinates (x, y).
        area: Normalized grid bounds (x, y, width, height).

    Returns:
        (row, column), or None if `point` is outside `area`.
    """
    x, y = (point[0] - area[0]) / area[2], (point[1] - area[1]) / area[3]
    if not (0 <= x <= 1 and 0 <= y <= 1):
        return None
    return min(int(y * 3), 2), min(int(x * 3), 2)
