"""A preset's model card, generated from its config and metadata."""

import html
import json
import re

from huggingface_hub import EvalResult, ModelCardData

from kzoo.core.spec import Provenance
from kzoo.hub.preset import Config

_MARKUP = re.compile(r"([\\`*\[\]|#]|(?<![^\W_])_|_(?![^\W_]))")


def model_card(config: Config, provenance: Provenance, address: str | None = None) -> str:
    """Markdown with the Hub's metadata on top. `address` is what the usage snippet loads."""
    metadata = _hub_metadata(config, provenance, _title(config, provenance, address))
    return f"---\n{metadata.to_yaml()}\n---\n\n{card_text(config, provenance, address)}"


def _title(config: Config, provenance: Provenance, address: str | None) -> str:
    return (address or provenance.name or config.architecture).removeprefix("hf://")


def card_text(config: Config, provenance: Provenance, address: str | None = None) -> str:
    """The card without that metadata."""
    scores = [
        f"| {as_text(s.dataset)} | {as_text(s.metric)} | {s.value:.4f} | {as_text(s.protocol)} |"
        for s in provenance.scores
    ]
    table = "\n".join(["| Data | Score | Value | Protocol |", "|---|---|---|---|", *scores])
    limits = ("For research only, not for diagnosis or treatment.", *provenance.limits)
    sections = [
        f"# {as_text(_title(config, provenance, address))}",
        f"{as_text(provenance.description)} Architecture: `{config.architecture.rpartition('>')[2]}`.",
        "## Use",
        "```python\nimport kzoo\n\n"
        f"model = kzoo.from_preset({json.dumps(address or provenance.name or 'path/to/this/folder')})\n"
        'result = model.segment("image.tif")\nresult.save("outlines.geojson")\n```',
        f"{as_text(config.spec.summary())} Outlines: {as_text(', '.join(config.spec.classes))}.",
        "## Training data",
        as_text(provenance.training_data),
        "## Terms",
        as_text(provenance.terms),
        "## Scores",
        table if scores else "None measured for these weights. `kzoo evaluate` measures them on your own data.",
        "## Limits",
        "\n".join(f"- {as_text(limit)}" for limit in limits),
    ]
    return "\n\n".join(sections) + "\n"


def _hub_metadata(config: Config, provenance: Provenance, title: str) -> ModelCardData:
    results = [
        EvalResult(
            task_type="image-segmentation",
            dataset_type=re.sub(r"\W+", "-", score.dataset.lower()).strip("-"),
            dataset_name=score.dataset,
            metric_type=score.metric,
            metric_value=round(score.value, 4),
        )
        for score in provenance.scores
    ]
    base = provenance.base or ""
    return ModelCardData(
        library_name="kzoo",
        pipeline_tag="image-segmentation",
        license=provenance.license,
        # Not "keras", for which the Hub would suggest `keras.saving.load_model`. That cannot open a preset.
        tags=["kzoo", "biomedical", config.architecture.rpartition(">")[2]],
        metrics=sorted({score.metric for score in provenance.scores} or {"dice"}),
        base_model=base.removeprefix("hf://").partition("@")[0] if base.startswith("hf://") else None,
        model_name=title if results else None,
        eval_results=results or None,
    )


def as_text(text: str) -> str:
    """Text that Markdown shows as it is."""
    return _MARKUP.sub(r"\\\1", html.escape(" ".join(text.split()), quote=False))
