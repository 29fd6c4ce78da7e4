"""The affines that place a volume's voxels in the patient."""

import numpy as np

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # from DICOM's and ITK's axes to NIfTI's, and back


def spacing_of(affine: np.ndarray) -> tuple[float, float, float]:
    """`(x, y, z)`, whose product is a voxel's volume.

    A tilted gantry shears the grid. z is then the distance between the slices' planes, which is less than
    the step from one slice's corner to the next.
    """
    x, y = np.linalg.norm(affine[:3, :2], axis=0).tolist()
    return x, y, abs(float(np.linalg.det(affine[:3, :3]))) / (x * y)


def without_shear(affine: np.ndarray) -> np.ndarray:
    """The grid that ITK gives a tilted series: the same first slice and step length, stacked along the normal."""
    normal, step = np.cross(affine[:3, 0], affine[:3, 1]), affine[:3, 2]
    square = affine.copy()
    square[:3, 2] = normal / np.linalg.norm(normal) * np.linalg.norm(step) * np.sign(normal @ step)
    return square
