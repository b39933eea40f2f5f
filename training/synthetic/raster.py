"""A triangle rasterizer. The z-buffer holds inverse depth, which is linear across a plane."""

import math

from depthsign.detect.jit import compile_kernel
from depthsign.training.synthetic.human.mesh import Array

NEAR_PLANE_M = 0.15


@compile_kernel
def draw_triangles(
    inverse_depth: Array,
    vertices: Array,
    triangles: Array,
    focal: float,
    centre_x: float,
    centre_y: float,
) -> None:
    """Rasterize the front-facing triangles of a mesh.

    Args:
        inverse_depth: (height, width) z-buffer in 1 / metres, updated in place; 0 is empty.
        vertices: (count, 3) metres in the camera's frame.
        triangles: (count, 3) vertex indices.
        focal: The focal length in pixels.
        centre_x: The optical centre's x in pixels.
        centre_y: The optical centre's y in pixels.
    """
    height, width = inverse_depth.shape
    projected = vertices.copy()
    for v in range(len(vertices)):
        q = 1 / vertices[v, 2] if vertices[v, 2] > NEAR_PLANE_M else -1.0
        projected[v, 0] = vertices[v, 0] * q * focal + centre_x - 0.5
        projected[v, 1] = vertices[v, 1] * q * focal + centre_y - 0.5
        projected[v, 2] = q
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 2], triangles[t, 1]
        ax, ay, aq = projected[a, 0], projected[a, 1], projected[a, 2]
        bx, by, bq = projected[b, 0] - ax, projected[b, 1] - ay, projected[b, 2]
        cx, cy, cq = projected[c, 0] - ax, projected[c, 1] - ay, projected[c, 2]
        area = bx * cy - by * cx
        if area < 1e-9 or min(aq, bq, cq) < 0:
            continue
        left = max(math.ceil(ax + min(0.0, bx, cx)), 0)
        right = min(math.floor(ax + max(0.0, bx, cx)), width - 1)
        top = max(math.ceil(ay + min(0.0, by, cy)), 0)
        bottom = min(math.floor(ay + max(0.0, by, cy)), height - 1)
        bx, by, cx, cy = bx / area, by / area, cx / area, cy / area
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                u = (x - ax) * cy - (y - ay) * cx
                v = (y - ay) * bx - (x - ax) * by
                q = aq + u * (bq - aq) + v * (cq - aq) if min(u, v, 1 - u - v) >= -1e-9 else 0.0
                inverse_depth[y, x] = max(inverse_depth[y, x], q)
