"""A zip file that is not an SB3 model is named for what it is, and nobody is asked to trust it."""

import shutil
from pathlib import Path

import pytest
import torch

from dasolus.agents import load
from dasolus.envs import InputError

RUN = Path(__file__).parents[1] / "data" / "stored" / "run_v1_das"
CHECKPOINT = RUN / "checkpoints" / "step_000000000064"


@pytest.mark.parametrize("with_its_folder", [False, True])
@pytest.mark.parametrize(("folder", "kind"), [(RUN, "run folder"), (CHECKPOINT, "checkpoint")])
def test_a_zipped_folder_is_to_be_unzipped(folder, kind, with_its_folder, dasolus, tmp_path):
    where = (folder.parent, folder.name) if with_its_folder else (folder,)
    archive = shutil.make_archive(tmp_path / "shared", "zip", *where)
    for flags in ([], ["--trust-code"]):
        status, _, errors = dasolus("evaluate", archive, *flags)
        assert status == 2 and f"zipped {kind}: unzip it" in " ".join(errors.split()) and "trust" not in errors


def test_other_zip_files_are_named(tmp_path):
    torch.save({"state_dict": {}}, tmp_path / "policy.pth")
    with pytest.raises(InputError, match=r"torch\.save.*its class's load"):
        load(tmp_path / "policy.pth")
    with pytest.raises(InputError, match="neither a Stable-Baselines3 model nor a zipped checkpoint"):
        load(shutil.make_archive(tmp_path / "code", "zip", Path(__file__).parent))
