"""A preset's model card, generated from its config and metadata."""

import html
import json
import re
from typing import Any

from kzoo.hub.preset import Config
from kzoo.spec import Provenance

_MARKUP = re.compile(r"([\\`*\[\]|#]|(?<![^\W_])_|_(?![^\W_]))")


def model_card(config: Config, provenance: Provenance, address: str | None = None) -> str:
    """Markdown with the Hub's metadata on top. `address` is what the usage snippet loads."""
    title = (address or provenance.name or config.architecture).removeprefix("hf://")
    scores = [
        f"| {_text(s.dataset)} | {_text(s.metric)} | {s.value:.4f} | {_text(s.protocol)} |" for s in provenance.scores
    ]
    table = "\n".join(["| Data | Score | Value | Protocol |", "|---|---|---|---|", *scores])
    limits = ("For research only, not for diagnosis or treatment.", *provenance.limits)
    # JSON values are YAML too, and stay text whatever they hold.
    header = (f"{key}: {json.dumps(value)}" for key, value in _hub_metadata(config, provenance, title).items())
    sections = [
        "\n".join(["---", *header, "---"]),
        f"# {_text(title)}",
        f"{_text(provenance.description)} Architecture: `{config.architecture}`.",
        "## Use",
        "```python\nimport kzoo\n\n"
        f"model = kzoo.from_preset({json.dumps(address or provenance.name or 'path/to/this/folder')})\n"
        'result = model.segment("image.tif")\nresult.save("outlines.geojson")\n```',
        f"{_text(config.spec.summary())} Outlines: {_text(', '.join(config.spec.classes))}.",
        "## Training data",
        _text(provenance.training_data),
        "## Terms",
        _text(provenance.terms),
        "## Scores",
        table if scores else "None measured for these weights. `kzoo evaluate` measures them on your own data.",
        "## Limits",
        "\n".join(f"- {_text(limit)}" for limit in limits),
    ]
    return "\n\n".join(sections) + "\n"


def _hub_metadata(config: Config, provenance: Provenance, title: str) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "library_name": "kzoo",
        "pipeline_tag": "image-segmentation",
        "license": provenance.license,
        "tags": ["keras", "kzoo", "biomedical", config.architecture],
        "metrics": sorted({score.metric for score in provenance.scores} or {"dice"}),
    }
    if provenance.base and provenance.base.startswith("hf://"):
        metadata["base_model"] = provenance.base.removeprefix("hf://").partition("@")[0]
    results = [
        {
            "task": {"type": "image-segmentation"},
            "dataset": {"name": score.dataset, "type": re.sub(r"\W+", "-", score.dataset.lower()).strip("-")},
            "metrics": [{"type": score.metric, "value": round(score.value, 4)}],
        }
        for score in provenance.scores
    ]
    return metadata | ({"model-index": [{"name": title, "results": results}]} if results else {})


def _text(text: str) -> str:
    """Text that Markdown shows as it is."""
    return _MARKUP.sub(r"\\\1", html.escape(" ".join(text.split()), quote=False))
