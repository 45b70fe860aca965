import gc

import pytest

# Only these look at the picture that ends a job, which takes longer than a tiny job does.
WITH_PICTURES = {"test_analysis", "test_cli", "test_reports", "test_run_files", "test_train"}


@pytest.fixture(autouse=True)
def no_unseen_pictures(request, monkeypatch):
    if request.path.stem not in WITH_PICTURES:
        for name in ("drawn", "save"):
            monkeypatch.setattr(f"marl_baselines.analysis.summary.{name}", lambda *_: None)


@pytest.fixture(autouse=True)
def short_collections():
    """Each stack ends by collecting garbage, which need not search all that has been imported."""
    gc.collect()
    gc.freeze()
