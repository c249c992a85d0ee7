"""Echoes between planes, by the method of images."""

from collections.abc import Sequence

import numpy as np

from hydrofix.core.arrays import Floats, Integers

TOUCHING_M = 1e-6


def echo_paths_m(
    emitter_m: Floats, receivers_m: Floats, planes: Sequence[tuple[Floats, float]], bounces: int
) -> tuple[Floats, Integers]:
    """Paths (images, receivers), infinite where blocked, and how often each met each plane.

    Each plane is a normal that points out of the water, and a range along it. The emitter is one
    place, or one for each receiver.
    """
    normals = np.reshape([normal for normal, _ in planes], (-1, 3))
    ranges_m = np.array([range_m for _, range_m in planes])
    # For each order: every chain's images so far (chains, order + 1, receivers, 3), and its planes.
    images_m, met = np.broadcast_to(emitter_m, (1, 1, *receivers_m.shape)), np.empty((1, 0), int)
    paths_m = [np.linalg.norm(images_m[:, 0] - receivers_m, axis=-1)]
    counts = [np.zeros((1, len(planes)), int)]
    for order in range(1, bounces + 1):
        depths_m = ranges_m - images_m[:, -1] @ normals.T
        is_new = np.arange(len(planes)) != (met[:, -1:] if order > 1 else -1)
        chains, last = np.nonzero((depths_m > 0).any(axis=1) & is_new)
        mirrored_m = (
            images_m[chains, -1] + 2 * depths_m[chains, :, last, None] * normals[last, None]
        )
        images_m = np.concatenate([images_m[chains], mirrored_m[:, None]], axis=1)
        met = np.c_[met[chains], last]

        # Walk back from each receiver: every bounce must lie on its plane, within the others.
        points_m, clear = receivers_m + 0 * mirrored_m, np.ones(mirrored_m.shape[:2], bool)
        for step in range(order, 0, -1):
            normal, towards_m = normals[met[:, step - 1], None], images_m[:, step] - points_m
            along = ranges_m[met[:, step - 1], None] - np.vecdot(points_m, normal)
            along /= np.vecdot(towards_m, normal) + 1e-12
            points_m = points_m + along[..., None] * towards_m
            clear &= (
                (along >= 0)
                & (along <= 1)
                & (points_m @ normals.T <= ranges_m + TOUCHING_M).all(-1)
            )
        paths_m.append(np.where(clear, np.linalg.norm(mirrored_m - receivers_m, axis=-1), np.inf))
        counts.append((met[..., None] == np.arange(len(planes))).sum(axis=1))
    return np.vstack(paths_m), np.vstack(counts)
