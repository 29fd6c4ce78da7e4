"""Varies how a crop looks, to stand for other stains, microscopes and cameras."""

import cv2
import numpy as np

# Slices of one sheet of noise cost far less than fresh numbers.
_NOISE = np.random.default_rng(0).standard_normal((768, 768, 3), np.float32)
# Optical densities in red, green and blue, from Ruifrok and Johnston (2001).
_HAEMATOXYLIN, _EOSIN, _DAB = (0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0.27, 0.57, 0.78)
_STAINS = np.array([_HAEMATOXYLIN, _EOSIN, np.cross(_HAEMATOXYLIN, _EOSIN)])


def vary(
    image: np.ndarray, labels: np.ndarray, fluorescent: bool, contrast: float, diameter: float, rng: np.random.Generator
) -> np.ndarray:
    """A float32 crop in 0..1 as whole numbers in 0..255. `contrast` is the range of the image that it is from."""
    image = image.clip(0, 1)
    if rng.random() < 0.25:
        image = _textured(image, labels, fluorescent, diameter, rng)
    image = _relit(image, contrast, diameter, rng) if fluorescent else _restained(image, rng)
    if rng.random() < 0.3 and diameter > 14:
        image = _blurred(image, diameter, rng)
    if rng.random() < 0.45 or not labels.any():
        image = _noisy(image, contrast * (0.1 if fluorescent else 0.04) if labels.any() else 0.2, rng)
    if fluorescent and contrast == 1 and rng.random() < 0.35:
        image = _recoloured(image.clip(0, 1), rng)
    return np.rint(image.clip(0, 1) * 255)


def _field(side: int, grain: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit spread, with features `grain` pixels wide, in three equal channels."""
    coarse = rng.standard_normal((int(side / max(grain, 1.5)) + 2,) * 2, np.float32)
    return _as_colour(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC))


def _as_colour(grey: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _textured(
    image: np.ndarray, labels: np.ndarray, fluorescent: bool, diameter: float, rng: np.random.Generator
) -> np.ndarray:
    """Adds chromatin and nucleoli, so that the spots in a large nucleus are not taken for small nuclei."""
    field = _field(len(image), diameter * rng.uniform(0.04, 0.2), rng)
    texture = rng.uniform(0, 0.2) * field + rng.uniform(-1.2, 1.5) * (field - 1).clip(0, 0.7)
    inside = _as_colour(cv2.blur((labels > 0).astype(np.float32), (3, 3)))
    gain = np.exp(inside * (texture - rng.uniform(0, 0.3)))  # and some nuclei are pale
    return image * gain if fluorescent else image / gain**0.3


def _relit(image: np.ndarray, contrast: float, diameter: float, rng: np.random.Generator) -> np.ndarray:
    """Other exposures, uneven light, and the glow of cytoplasm and of nuclei out of focus."""
    side = len(image)
    if contrast == 1 and rng.random() < 0.5:
        image = cv2.pow(image + 1e-4, float(np.exp(rng.normal(0, 0.25))))
    if rng.random() < 0.4:
        image = image * np.exp(rng.uniform(0, 0.45) * _field(side, diameter * rng.uniform(1.5, 5), rng))
    if rng.random() < 0.2:
        width = 2 * int(diameter * rng.uniform(0.3, 0.7)) + 1
        glow = cv2.blur(cv2.blur(image, (width, width)), (width, width))
        image = (image + rng.uniform(0.3, 1.2) * glow * np.exp(0.25 * _field(side, diameter / 3, rng))) * 0.7
    if rng.random() < 0.25:
        image = image + contrast * rng.uniform(0, 0.06) * (1.5 + _field(side, diameter * rng.uniform(2, 8), rng))
    return image * float(np.exp(rng.uniform(-0.6, 0.4))) + contrast * rng.uniform(0, 0.5) ** 2 * (rng.random() < 0.5)


def _restained(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Other amounts and hues of the two stains, and now and then a grey or an inverted picture."""
    if rng.random() < 0.8:
        stains = _STAINS + rng.normal(0, 0.08, (3, 3))
        if rng.random() < 0.12:
            stains[rng.integers(2)] = _DAB
        amounts = np.exp(rng.normal(0, (0.2, 0.35, 0.2)) + rng.uniform(-0.6, 0.35))
        mixing = np.linalg.inv(_STAINS) @ (amounts[:, None] * stains)
        image = cv2.exp(cv2.transform(cv2.log(image + 0.02), np.c_[mixing.T, rng.normal(-0.03, 0.04, 3)])) - 0.02
    choice = rng.random()
    if choice < 0.15:
        image = _as_colour(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    if choice < 0.08:
        image = (1 - image).clip(0, 1) ** rng.uniform(1, 2)  # much like fluorescent tissue
    return image * rng.uniform(0.85, 1.1)


def _blurred(image: np.ndarray, diameter: float, rng: np.random.Generator) -> np.ndarray:
    """Out of focus, or taken with nuclei as few as six pixels wide and then enlarged."""
    if rng.random() < 0.5:
        return cv2.GaussianBlur(image, (0, 0), min(diameter, 40) * rng.uniform(0.02, 0.08))
    small = int(len(image) * rng.uniform(6, 14) / diameter)
    return cv2.resize(cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA), image.shape[:2])


def _noisy(image: np.ndarray, most: float, rng: np.random.Generator) -> np.ndarray:
    """Camera and photon noise, whose grain grows when an image is enlarged."""
    side = len(image)
    count = side if rng.random() < 0.6 else int(side / rng.uniform(1, 4))
    top, left = rng.integers(len(_NOISE) - count, size=2)
    noise = cv2.resize(_NOISE[top : top + count, left : left + count], (side, side))
    if rng.random() < 0.8:
        noise = _as_colour(noise[..., 0])
    if rng.random() < 0.4:
        noise *= np.sqrt(image.clip(0.02, 1) / max(image.max(), 0.02)) * 2
    return image + most * rng.random() ** 1.5 * noise


def _recoloured(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fluorescence as it is also saved: dim, in a false colour, inverted, or looking like a stain."""
    choice = rng.random()
    if choice < 0.3:
        return image * rng.uniform(0.08, 0.4)
    if choice < 0.6:
        colours = ((0, 0, 1), (0, 0, 1), (0, 0.4, 1), (0, 1, 1), (0, 1, 0), (1, 0, 0), (1, 0, 1))
        return cv2.transform(image, np.diag(np.array(colours[rng.integers(len(colours))], float)))
    if choice < 0.7:
        return 1 - image
    stain = np.array(_HAEMATOXYLIN if rng.random() < 0.7 else _DAB) + rng.normal(0, 0.1, 3)
    counterstain = rng.uniform(0, 0.4) * np.array(_EOSIN) + rng.uniform(0, 0.2)
    return cv2.exp(-cv2.transform(image, np.c_[np.diag(stain * rng.uniform(0.8, 3)), counterstain]))
