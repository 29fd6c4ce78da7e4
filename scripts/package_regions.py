"""Makes a finished run of `train_regions.py` a built-in preset, with its scores on the test splits.

python scripts/package_regions.py cv_attention_unet_lgg DATA RUNS

Run `finish_presets.py` afterwards.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from preset_facts import FACTS, evaluate_on
from regions.recipes import PRESETS

import kzoo
from kzoo.core.spec import Score
from kzoo.hub.catalogue import BUILT_IN


def scores_of(name: str, data: Path, draft: Path) -> Iterator[Score]:
    facts = FACTS[name]
    for source, title in (facts.tests | facts.outside).items():
        evaluation = evaluate_on(data, source, draft)
        mean, low, high = evaluation.summary[facts.spec.classes[0]]["dice"]
        protocol = f"mean of {len(evaluation.cases)} cases, per {evaluation.per}; 95% interval {low:.4f} to {high:.4f}"
        print(name, source, f"{mean:.4f}", protocol)
        yield Score(metric="dice", value=round(mean, 4), dataset=title, protocol=protocol)


def package(name: str, data: Path, runs: Path) -> None:
    model = kzoo.from_preset(draft := runs / name / "preset")
    about = {"name": name, "scores": tuple(scores_of(name, data, draft))}
    model.lineage.describe(model, FACTS[name].with_cases(data).model_copy(update=about))
    model.save_to_preset(BUILT_IN / name, int8=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=PRESETS)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    package(**vars(parser.parse_args()))
