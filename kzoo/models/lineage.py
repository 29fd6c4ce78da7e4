"""Where a model's weights came from, and whether what is said of them still holds."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from kzoo.core.spec import ImageSpec, Provenance, default_classes


@dataclass
class Lineage:
    """A model's history.

    Attributes:
        provenance: What its weights saw, under what terms, and how well they do.
        own_images: Fingerprints of the user's images that `kzoo.train` trained it on. They are never shared.
        described: The digest of the weights and the spec at the moment when the provenance was set.
    """

    provenance: Provenance = field(default_factory=Provenance)
    own_images: list[str] = field(default_factory=list)
    described: dict[str, Any] = field(default_factory=dict)

    def describe(self, model: keras.Model, provenance: Provenance) -> None:
        """Records that `provenance` and the model's spec are true of its weights as they are now."""
        self.provenance = provenance
        spec = model.spec.model_dump(mode="json")
        self.described = {"weights": weights_digest(model.weights), "ends": _ends_digest(model), "spec": spec}

    def has_trained_since(self, model: keras.Model) -> bool:
        """Whether the weights have changed since they were described. It is quick enough to ask for each image."""
        return "ends" in self.described and self.described["ends"] != _ends_digest(model)

    def still_true(self, model: keras.Model) -> tuple[ImageSpec, Provenance]:
        """The spec and the provenance, less what was only true of the weights before they were trained further."""
        if not self.described or self.described["weights"] == weights_digest(model.weights):
            return model.spec, self.provenance
        before, fresh = ImageSpec(**self.described["spec"]), ImageSpec(classes=default_classes(model.num_classes))
        stale = (key for key in ("expects", "classes", "labels") if getattr(model.spec, key) == getattr(before, key))
        return model.spec.replace(**{key: getattr(fresh, key) for key in stale}), self.provenance.fine_tuned()


def _ends_digest(model: keras.Model) -> str:
    """Of the first and the last variable, since training changes one of them whichever half is frozen."""
    return weights_digest([*model.weights[:1], *model.weights[-1:]])


def weights_digest(weights: Sequence[keras.Variable]) -> str:
    """The SHA-256 of some weights."""
    digest = hashlib.sha256()
    for weight in weights:
        digest.update(np.ascontiguousarray(weight.numpy()).data)
    return digest.hexdigest()
