"""The architectures: every `Segmenter` subclass that is registered with Keras, kzoo's own and yours."""

import keras

from kzoo.core.errors import InputError, listing
from kzoo.models.segmenter import Segmenter

_OWN = "kzoo>"


def architectures() -> dict[str, type[Segmenter]]:
    """Each architecture by its name. Yours are called `package>Class`, as Keras registers them.

    Example:
        >>> kzoo.models.architectures()["UNet"]
        <class 'kzoo.models.unet.UNet'>
    """
    return {
        name.removeprefix(_OWN): found
        for name, found in keras.saving.get_custom_objects().items()
        if isinstance(found, type) and issubclass(found, Segmenter)
    }


def find_architecture(wanted: str | type[Segmenter]) -> type[Segmenter]:
    """The architecture of this name, with or without its package. It imports nothing."""
    known, name = architectures(), wanted if isinstance(wanted, str) else name_of(wanted)
    found = [known[name]] if name in known else [known[full] for full in known if full.endswith(f">{name}")]
    if len(found) != 1:
        raise InputError(
            f"{name!r} is not an architecture. Choose from {listing(known, 20)}, or first import the code that "
            "registers it."
        )
    return found[0]


def name_of(architecture: type[Segmenter]) -> str:
    """The name by which a preset records its architecture."""
    name = keras.saving.get_registered_name(architecture)
    if ">" not in name:
        raise InputError(f"{name} is not registered. Put @keras.saving.register_keras_serializable() above the class.")
    return name.removeprefix(_OWN)
