"""Seeded augmentation: one affine warp and one colour table for each image."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import cv2
import numpy as np

from kzoo.core.resizing import resize
from kzoo.core.spec import ImageSpec

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]


@dataclass(frozen=True)
class Augmentation:
    """How training images are varied. Ranges are symmetric; `Augmentation.none()` changes nothing.

    Attributes:
        flip: The chance of a left-right flip.
        flip_vertical: The chance of an up-down flip.
        quarter_turns: The chance of turning by a random multiple of 90°. With flips, that covers transposes.
        rotation: Degrees.
        zoom: The logarithm of the scale.
        stretch: The same for each axis on its own.
        shift: A share of the side.
        brightness: The logarithm of the gain.
        contrast: The share by which differences from the mean grow or shrink.
        gamma: The logarithm of the exponent.
        colour: The logarithm of each channel's own gain, and twice that of its own exponent.
        noise: The largest standard deviation of Gaussian noise, in 0..255.
        drop_channels: The chance that only the spec's stand-in channel is kept, if it has one; and about
            that of each other channel being replaced by it.
        far: The chance of a smaller, off-centre view.
        empty: The chance of an empty example.
        paint_out: The share of those in which the object is painted out, rather than the field blank. It suits
            distinct objects among look-alikes; what is left of a faint one teaches the model to miss it.

    Example:
        >>> train = kzoo.data.from_folder("my_scans/", augment=Augmentation(rotation=10, quarter_turns=0))
    """

    flip: float = 0.5
    flip_vertical: float = 0.0
    quarter_turns: float = 1.0
    rotation: float = 45.0
    zoom: float = 0.35
    stretch: float = 0.2
    shift: float = 0.12
    brightness: float = 0.35
    contrast: float = 0.45
    gamma: float = 0.45
    colour: float = 0.2
    noise: float = 6.0
    drop_channels: float = 0.15
    far: float = 0.08
    empty: float = 0.04
    paint_out: float = 0.0

    @classmethod
    def none(cls, **wanted: float) -> "Augmentation":
        """No augmentation, except for what is named."""
        return cls(**dict.fromkeys(cls.__dataclass_fields__, 0.0) | wanted)

    @classmethod
    def for_scans(cls, **changes: float) -> "Augmentation":
        """For MRI and CT slices, which come upright, centred, and with sequences of unrelated brightness."""
        shape = {"quarter_turns": 0.1, "rotation": 25, "zoom": 0.2, "stretch": 0.1, "shift": 0.06, "far": 0.03}
        return replace(cls(**shape, brightness=0.25, contrast=0.2, gamma=0.25, colour=0.25, empty=0.01), **changes)

    @classmethod
    def mild(cls, **changes: float) -> "Augmentation":
        """For a short run, which has no time to learn every variation."""
        tones = {"brightness": 0.2, "contrast": 0.2, "gamma": 0.2, "colour": 0.07, "noise": 3}
        return replace(cls(**tones, zoom=0.25, stretch=0.1, far=0.02, empty=0.01), **changes)

    @classmethod
    def for_objects(cls, **changes: float) -> "Augmentation":
        """For many small objects, which are already at one scale and whose borders are faint."""
        tones = {"brightness": 0.2, "contrast": 0.3, "gamma": 0.2, "colour": 0.1, "noise": 2}
        return replace(cls(**tones, zoom=0.15, stretch=0.1, far=0, empty=0.01), **changes)

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, rng: np.random.Generator, spec: ImageSpec, on_object: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """A uint8 image and its class numbers, varied together and cut to the spec's size, perhaps round an object."""
        image, mask = self._warp(image, mask, rng, spec, on_object)
        if rng.random() < self.empty:
            image, mask = _emptied(image, mask, self.paint_out, rng), np.zeros_like(mask)
        if spec.stand_in and self.drop_channels:
            drops_all = rng.random() < self.drop_channels
            dropped = np.logical_or(rng.random(image.shape[2]) < self.drop_channels / 1.5, drops_all)
            if dropped.any():
                image = image.take(np.where(dropped, spec.channels.index(spec.stand_in), range(len(dropped))), -1)
        return self._recolour(image, rng), mask

    def _warp(
        self, image: np.ndarray, mask: np.ndarray, rng: np.random.Generator, spec: ImageSpec, on_object: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        angle = np.radians(_within(rng, self.rotation) + 90 * rng.integers(4) * (rng.random() < self.quarter_turns))
        scale = np.exp(_within(rng, self.zoom) + _within(rng, self.stretch, 2))
        shift = _within(rng, self.shift, 2)
        if rng.random() < self.far:
            shrink = rng.uniform(0.35, 0.9)
            scale, shift = scale * shrink, _within(rng, 0.55 - shrink / 2, 2)
        scale *= np.where(rng.random(2) < (self.flip, self.flip_vertical), -1, 1)
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scale
        centre = _centre(mask, rng, spec, on_object)
        matrix = np.column_stack([linear, (spec.size - 1) / 2 + shift * spec.size - linear @ centre])

        def warp(array: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
            return cv2.warpAffine(array, matrix, (spec.size, spec.size), flags=method, borderMode=cv2.BORDER_REPLICATE)

        if spec.task == "instances":
            return _warp_objects(image, mask, matrix, spec.size)
        if len(spec.classes) > 1 or mask.dtype != np.uint8:  # a signed mask has pixels to ignore
            return np.atleast_3d(warp(image)), warp(mask, cv2.INTER_NEAREST)
        # Interpolating one class and cutting it at a half gives smoother edges than nearest neighbour.
        if image.shape[2] == 3:  # four channels take little longer than three
            both = warp(cv2.merge([image, mask]))
            return cv2.cvtColor(both, cv2.COLOR_RGBA2RGB), cv2.extractChannel(both, 3)
        return np.atleast_3d(warp(image)), warp(mask)

    def _recolour(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width, channels = image.shape
        exponent = np.exp(_within(rng, self.gamma) + _within(rng, self.colour / 2, channels))
        gain = np.exp(_within(rng, self.brightness) + _within(rng, self.colour, channels))
        mean = image[::8, ::8].mean() / 255
        levels = (mean + (_LEVELS - mean) * (1 + _within(rng, self.contrast))).clip(0, 1)
        table = np.rint(255 * levels**exponent * gain).clip(0, 255).astype(np.uint8)
        image = cv2.LUT(image, table[None]).reshape(height, -1)
        if self.noise:
            start, spread = rng.integers(image.size), rng.uniform(0, self.noise) / 32
            noise = _noise(2 * image.size)[start : start + image.size].reshape(image.shape)
            image = cv2.addWeighted(image, 1, noise, spread, -128 * spread)
        return image.reshape(height, width, channels)


def _warp_objects(
    image: np.ndarray, labels: np.ndarray, matrix: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Mirrors at the borders, where repeating the edge would smear objects. Each copy of one gets its own number."""
    from skimage.measure import label

    image, labels = (
        cv2.warpAffine(array, matrix, (size, size), flags=method, borderMode=cv2.BORDER_REFLECT)
        for array, method in ((image, cv2.INTER_LINEAR), (labels.astype(np.float32), cv2.INTER_NEAREST))
    )
    return np.atleast_3d(image), np.where(labels < 0, labels, label(labels.astype(np.int32))).astype(np.int32)


def _within(rng: np.random.Generator, reach: float, count: int | None = None) -> Any:
    return rng.uniform(-reach, reach, count)


def _centre(mask: np.ndarray, rng: np.random.Generator, spec: ImageSpec, on_object: bool) -> np.ndarray:
    """The `(x, y)` to look at: the middle, or a random place in an image larger than a tile."""
    sides = np.array(mask.shape[::-1])
    spare = np.maximum(sides - spec.size, 0)
    # Drawing past the ends and clipping shows the image's borders as often as its middle.
    corner = np.rint(rng.uniform(-spec.size / 4, spare + spec.size / 4).clip(0, spare))
    if on_object and len(labelled := np.flatnonzero(mask > 0)):
        place = np.divmod(rng.choice(labelled), mask.shape[1])[::-1]
        corner = np.rint(place - spec.size * rng.uniform(0.3, 0.7, 2)).clip(0, spare)
    return corner + (np.minimum(sides, spec.size) - 1) / 2


@cache
def _noise(size: int) -> np.ndarray:
    """Drawing fresh noise would cost more than all the rest, so windows are cut from one field."""
    return np.rint(np.random.default_rng(0).normal(128, 32, size)).clip(0, 255).astype(np.uint8)


def _emptied(image: np.ndarray, mask: np.ndarray, paint_out: float, rng: np.random.Generator) -> np.ndarray:
    side, channels = image.shape[1:]
    near = cv2.dilate(resize((mask > 0)[..., None].astype(np.float32), 32, 32), np.ones((3, 3))) > 0
    kind, blank = rng.random(), 1 - paint_out
    if kind < blank or near.all():
        shade = rng.choice([0, 255, rng.uniform(0, 255), rng.uniform(160, 255)])
        colour = shade * np.exp(_within(rng, 0.15, channels) * rng.integers(2)) if kind < 0.75 * blank else image[0, 0]
        field = colour * (1 + rng.uniform(-0.12, 0.12, (3, 3, 1)) * rng.integers(2))
        return resize(np.broadcast_to(field, (3, 3, channels)).clip(0, 255).astype(np.uint8), side, side)
    small = resize(image, 32, 32)
    filled = [cv2.inpaint(small[..., c].copy(), near.view(np.uint8), 2, cv2.INPAINT_NS) for c in range(channels)]
    cover = resize(cv2.dilate(near.astype(np.float32), np.ones((2, 2)))[..., None], side, side)
    cover = np.maximum(cover, (mask > 0)[..., None])
    return (image * (1 - cover) + resize(np.dstack(filled), side, side) * cover).astype(np.uint8)
