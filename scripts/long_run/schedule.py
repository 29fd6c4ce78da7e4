"""How long and how fast a run learns, and the options that every training script takes."""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_WARM_UP = 200  # steps, or a fifth of a short run


@dataclass(frozen=True)
class Schedule:
    """A run's length in batches, its highest learning rate, and whether its kernels learn by Muon or by AdamW."""

    steps: int
    peak_rate: float
    muon: bool = False

    @property
    def live_steps(self) -> int:
        """Batch normalisation is fixed after these. A step is then faster, and sees what inference will see."""
        return self.steps // 3

    def rate(self, step: int, progress: float) -> float:
        """Rises, holds, and falls to zero over the last four fifths. `progress` runs from 0 to 1."""
        return self.peak_rate * min(step / min(_WARM_UP, self.steps / 5), 1, (1 - progress) / 0.8)


def parse_options(description: str, names: Iterable[str]) -> argparse.Namespace:
    """The command line of a script that trains one of `names`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=list(names))
    parser.add_argument("data", type=Path, help="holds SET/train for each data set")
    parser.add_argument("runs", type=Path, help="the run goes into RUNS/NAME")
    parser.add_argument("--validate", action="store_true", help="hold the validation cases out, and score them")
    parser.add_argument("--minutes", type=float, help="end within this time, with fewer steps if need be")
    parser.add_argument("--batch-size", type=int, default=8, help="the recipes were chosen with 8, on a CPU")
    parser.add_argument("--workers", type=int, default=0, help="processes that draw the examples")
    return parser.parse_args()
