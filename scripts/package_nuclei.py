"""Makes a finished run of `train_nuclei.py` a built-in preset, with its scores on the test splits.

python scripts/package_nuclei.py unet_nuclei DATA/objects RUNS

Run `finish_presets.py` afterwards.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nuclei.facts import FACTS, SPEC, TEST_SETS

import kzoo
from kzoo.core.spec import Score
from kzoo.data.pairing import fingerprint
from kzoo.hub.catalogue import BUILT_IN
from kzoo.io import read_scan


def scores_of(name: str, data: Path, model: Any) -> Iterator[Score]:
    """On every nuclei set, also those that the preset never saw."""
    own = FACTS[name].sets
    for source in dict.fromkeys((*own, *TEST_SETS)):
        evaluation = kzoo.evaluate(data / source / "test", model)
        title = TEST_SETS[source] if source in own else f"From elsewhere: {TEST_SETS[source]}"
        for metric in ("ap50", "mean_ap", "aji"):
            mean, low, high = evaluation.summary["nucleus"][metric]
            protocol = f"mean of {len(evaluation.cases)} images; 95% interval {low:.4f} to {high:.4f}"
            print(name, source, metric, f"{mean:.4f}", protocol)
            yield Score(metric=metric, value=round(mean, 4), dataset=title, protocol=protocol)


def package(name: str, data: Path, runs: Path) -> None:
    facts, draft = FACTS[name], runs / name / "preset"
    model = kzoo.from_preset(draft)
    # The validation images chose the recipe, so they count as seen too.
    files = (file for source in facts.sets for file in (data / source / "train" / "images").iterdir())
    seen = sorted(fingerprint(read_scan(file, SPEC)) for file in files)
    about = {"name": name, "scores": tuple(scores_of(name, data, draft)), "public_images": tuple(seen)}
    model.lineage.describe(model, facts.provenance.model_copy(update=about))
    model.save_to_preset(BUILT_IN / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=FACTS)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    package(**vars(parser.parse_args()))
