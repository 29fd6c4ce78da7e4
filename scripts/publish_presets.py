"""Publishes the built-in presets on the Hugging Face Hub, checks the copies and records their commits."""

import argparse
import json

import numpy as np
from skimage import data

import kzoo
from kzoo.core.atomic import write_text
from kzoo.hub import catalogue


def publish(namespace: str, private: bool = False) -> dict[str, str]:
    """After this, a preset's `model.safetensors` may be deleted: its name then resolves to the Hub."""
    addresses, image = {}, data.cell()
    for name in kzoo.list_presets():
        addresses[name] = kzoo.upload_preset(f"hf://{namespace}/{name}", catalogue.BUILT_IN / name, private=private)
        ours, downloaded = (kzoo.from_preset(preset).segment(image).probability for preset in (name, addresses[name]))
        np.testing.assert_allclose(downloaded, ours, atol=1e-5, err_msg=f"{addresses[name]} differs from {name}")
        print(addresses[name])
    write_text(catalogue.BUILT_IN / catalogue.PUBLISHED, json.dumps(addresses, indent=2) + "\n")
    return addresses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--namespace", required=True, help="the Hub user or organisation to publish under")
    parser.add_argument("--private", action="store_true", help="make new repositories private, for a rehearsal")
    publish(**vars(parser.parse_args()))
