import pytest

from kzoo.batch.run import segment_files


@pytest.fixture
def run(bright, bright_preset, tmp_path):
    def segment(*inputs, out=tmp_path / "out", **options):
        return segment_files(inputs or [tmp_path / "in"], bright_preset, out, **options)

    return segment
