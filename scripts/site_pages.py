"""A hook for `mkdocs build`. It adds the pages that lie outside docs/: the README, the changelog and the cards."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: Any) -> Files:
    pages = {"index.md": ROOT / "README.md", "changelog.md": ROOT / "CHANGELOG.md"}
    pages |= {f"cards/{card.parent.name}.md": card for card in ROOT.glob("presets/*/README.md")}
    for name, source in pages.items():
        files.append(File.generated(config, name, content=re.sub(r'(?<=[("])docs/', "", source.read_text("utf-8"))))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return re.sub(r"\((?:\.\./)?presets/(\w+)/README\.md\)", r"(cards/\1.md)", markdown)
