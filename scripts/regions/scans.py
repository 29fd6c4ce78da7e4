"""Varies MRI slices as scanners, hospitals and tumours vary."""

from collections.abc import Sequence

import cv2
import numpy as np

from regions.cases import SIDE, Case

_FLAIR, _AIR = 1, 20
_SCALP = 13  # pixels from the skin to the brain
_BRATS_SHARE, _TUMOUR_SHARE = 0.36, 0.55


class Slices:
    """Draws training slices from both collections, with more tumours among them than a volume has."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.tumours = [case for case in cases if np.count_nonzero(case.truth) > 300]
        self.hosts = [case for case in cases if not case.truth.any() and 0.4 < case.height < 0.8]
        self.pools = {
            (is_brats, has_tumour): [
                case for case in cases if (case.source == "brats", case.truth.any()) == (is_brats, has_tumour)
            ]
            for is_brats in (False, True)
            for has_tumour in (False, True)
        }

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A uint8 image and its cover, before any change of place or size."""
        is_pasted = rng.random() < 0.1
        pool = self.hosts if is_pasted else self.pools[rng.random() < _BRATS_SHARE, rng.random() < _TUMOUR_SHARE]
        case = pool[rng.integers(len(pool))]
        image: np.ndarray = case.image.astype(np.float32)
        cover, tissue = case.cover, _tissue(case)
        if is_pasted:
            image, cover = _with_lesion(case, self.tumours[rng.integers(len(self.tumours))], rng)
        if cover.any() and rng.random() < 0.25:  # a fainter tumour
            fading = rng.uniform(0, 0.5) * cv2.GaussianBlur(cover, (0, 0), 2).astype(np.float32) / 255
            image[..., _FLAIR] -= fading * np.maximum(image[..., _FLAIR] - tissue[_FLAIR], 0)
        if case.source == "lgg" and case.height > 0.4 and rng.random() < 0.15:  # without the skull
            image *= ((_depth(case) > _SCALP + rng.uniform(-2, 3)) | (cover > 0))[..., None]
        if rng.random() < 0.5:  # whatever set the brightest value, the tissue may have any level below it
            image *= np.exp(rng.uniform(np.log(42), np.log(135)) + rng.normal(0, 0.2, 3)).astype(np.float32) / tissue
        if rng.random() < 0.4:  # a coil's uneven gain
            image *= np.exp(cv2.resize(rng.normal(0, 0.1, (4, 4)).astype(np.float32), (SIDE, SIDE)))[..., None]
        if rng.random() < 0.25:  # thick slices, cut again along another axis
            coarse = rng.permutation([SIDE, int(SIDE / rng.uniform(1.3, 4))]).tolist()
            image = cv2.resize(cv2.resize(image, coarse, interpolation=cv2.INTER_AREA), (SIDE, SIDE))
        if rng.random() < (0.5 if case.source == "brats" else 0.12):  # FLAIR alone
            image = cv2.merge([cv2.extractChannel(image, _FLAIR)] * 3)
        return cv2.convertScaleAbs(image), cover


def _tissue(case: Case) -> np.ndarray:
    """Each channel's median inside the head."""
    sample = case.image[::6, ::6].reshape(-1, 3)
    inside = sample[sample[:, _FLAIR] > _AIR]
    return (np.median(inside, 0).clip(30) if len(inside) > 150 else np.full(3, 80)).astype(np.float32)


def _depth(case: Case) -> np.ndarray:
    """How many pixels each one lies inside the head."""
    head = np.zeros((SIDE, SIDE), np.uint8)
    points = cv2.findNonZero((cv2.blur(case.image[..., _FLAIR], (5, 5)) > 1.5 * _AIR).view(np.uint8))
    if points is not None:
        cv2.fillConvexPoly(head, cv2.convexHull(points), 1)
    return cv2.distanceTransform(head, cv2.DIST_L2, 3)


def _with_lesion(host: Case, donor: Case, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A healthy slice with a shrunk copy of another patient's tumour, since small tumours are rare in the data."""
    image = host.image.astype(np.float32)
    brain = _depth(host) - (_SCALP if host.source == "lgg" else 0)
    places = np.argwhere(brain > 12)
    if not len(places):
        return image, host.cover
    centre = np.argwhere(donor.cover > 127).mean(0)[::-1]
    matrix = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), rng.uniform(0.35, 0.9))
    matrix[:, 2] += places[rng.integers(len(places))][::-1] - centre
    lesion = cv2.warpAffine(donor.image, matrix, (SIDE, SIDE)) * (_tissue(host) / _tissue(donor))
    cover = cv2.warpAffine(donor.cover, matrix, (SIDE, SIDE)) * (brain > 2)
    # The seam lies in the healthy tissue round the tumour, so it does not give the outline away.
    margin = cv2.GaussianBlur(cv2.dilate(cover, np.ones((5, 5), np.uint8)), (0, 0), 2) * (brain > 1)
    return cv2.blendLinear(lesion, image, (weight := margin.astype(np.float32) / 255), 1 - weight), cover
