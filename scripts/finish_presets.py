"""Adds to built-in presets what is measured from their weights. Run it whenever those change.

That is the summary of the training data, which tells unfamiliar inputs, the layers' ranges, and the precisions in
which the scores hold.
It needs an x86 processor with bfloat16. It prints how many test images of each set are then taken for unfamiliar.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nuclei.facts import FACTS as NUCLEI_FACTS
from preset_facts import FACTS, evaluate_on

import kzoo
from kzoo.core.atomic import write_text
from kzoo.core.spec import LowPrecision
from kzoo.data.batches import read_tile, tiles_of
from kzoo.data.samples import load_folder
from kzoo.engine.compiled import Engine
from kzoo.engine.compiled_graph import import_openvino, low_precisions
from kzoo.engine.int8 import measure_ranges
from kzoo.hub.card import model_card
from kzoo.hub.catalogue import BUILT_IN, open_preset
from kzoo.hub.preset import CARD, METADATA, Preset
from kzoo.io import read_scan
from kzoo.training.finishing import summary_of

SETS = {name: facts.sets for name, facts in FACTS.items()} | {
    name: [f"objects/{one}" for one in facts.sets] for name, facts in NUCLEI_FACTS.items()
}
OTHER_SETS = ("objects/usiigaci", "tasks/drive", "tasks/wbc", "tasks/acdc", "tasks/fuseg")
MOST_LOSS = 0.002  # of the main score
MOST_TILES, MOST_RANGED, MOST_OTHERS = 1536, 100, 20


def changed(preset: Preset, **changes: Any) -> Preset:
    return replace(preset, provenance=preset.provenance.model_copy(update=changes))


def holding_precisions(preset: Preset, data: Path, sets: list[str]) -> tuple[LowPrecision, ...]:
    """Those in which the main score stays near that in float32."""
    is_regions, means = preset.config.spec.task == "regions", {}
    for precision in ("float32", *low_precisions()):
        engine = Engine(changed(preset, holds_in=(precision,)))
        cases = [evaluate_on(data, one, engine).cases for one in sets]
        if is_regions:
            means[precision] = np.array([np.mean([case["dice"] for case in own]) for own in cases])
        else:  # over all sets together, since one nucleus moves a small set's AP by more than is allowed
            means[precision] = np.array([np.mean([case["ap50"] for own in cases for case in own])])
        print(f"  {precision}: {means[precision].round(4)}")
    return tuple(one for one in low_precisions() if (means[one] >= means["float32"] - MOST_LOSS).all())


def finish(name: str, data: Path) -> None:
    preset, samples = changed(open_preset(name), features=None, holds_in=()), []
    for one in SETS[name]:
        samples += load_folder(kzoo.data.find_pairs(data / one / "train"), preset.config.spec).train
    tiles = tiles_of(samples, size := preset.config.spec.size)
    images = (read_tile(tile, size)[0] for tile in tiles[:: -(-len(tiles) // MOST_RANGED)])
    preset = changed(preset, ranges=measure_ranges(Engine(preset).onnx_graph(), images, import_openvino().Core()))
    preset = changed(preset, holds_in=holding_precisions(preset, data, SETS[name]))
    provenance = changed(preset, features=summary_of(Engine(preset), samples, MOST_TILES)).provenance
    write_text(BUILT_IN / name / METADATA, provenance.model_dump_json(indent=1) + "\n")
    write_text(BUILT_IN / name / CARD, model_card(preset.config, provenance))


def print_flagged(name: str, data: Path) -> None:
    """All of a preset's own test images, and a spread of each other set's."""
    engine, shares = kzoo.load_engine(name), {}
    for one in dict.fromkeys((*(one for sets in SETS.values() for one in sets), *OTHER_SETS)):
        pairs = kzoo.data.find_pairs(data / one / "test", {"flair": "flair"} if one == "brats" else None)
        pairs = pairs if one in SETS[name] else pairs[:: -(-len(pairs) // MOST_OTHERS)]
        shares[one] = np.mean([engine.segment(read_scan(pair.image)).unfamiliar for pair in pairs])
    print("  unfamiliar:", ", ".join(f"{Path(one).name} {share:.1%}" for one, share in shares.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds SET/train and SET/test for each data set")
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    options = parser.parse_args()
    for name in options.only:
        print(name)
        finish(name, options.data)
        print_flagged(name, options.data)


if __name__ == "__main__":
    main()
