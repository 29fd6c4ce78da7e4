"""Publishes a preset folder on the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import PresetError
from kzoo.hub.card import model_card
from kzoo.hub.preset import CARD, FILES, own_file, read_folder
from kzoo.remote.address import Address, explained


def upload_preset(address: str, folder: AnyPath, *, private: bool | None = None) -> str:
    """Pushes a preset's four files, and nothing else in its folder, in one commit.

    Args:
        address: `"hf://owner/repo"`, created if need be; `@branch` pushes to an existing branch.
        folder: What `save_to_preset` or `kzoo train` wrote. A card that you have edited goes as it is.
        private: A new repository is private unless this is False. An existing one is left as it is, and
            with True a public one is refused.

    Returns:
        The address pinned to the new commit.

    Example:
        >>> kzoo.upload_preset("hf://me/my_model", "my_model")
        'hf://me/my_model@...'
    """
    target, folder = Address.parse(address), Path(folder).expanduser()
    preset = read_folder(folder)
    contents: dict[str, Path | bytes] = {name: own_file(folder, name) for name in FILES if name != CARD}
    card = own_file(folder, CARD).read_bytes() if (folder / CARD).exists() else None
    if card in (None, model_card(preset.config, preset.provenance).encode()):
        card = model_card(preset.config, preset.provenance, str(target)).encode()
    contents[CARD] = card or b""
    api = HfApi(library_name="kzoo")
    with explained(target):
        api.create_repo(target.repository, private=private is not False, exist_ok=True)
        if private and not api.repo_info(target.repository).private:
            raise PresetError(f"{target}: exists and is public. Make it private on the Hub, or choose another name.")
        commit = api.create_commit(
            target.repository,
            [CommitOperationAdd(name, content) for name, content in contents.items()],
            commit_message="Upload kzoo preset",
            revision=target.revision,
        )
    return str(Address(target.repository, commit.oid))
