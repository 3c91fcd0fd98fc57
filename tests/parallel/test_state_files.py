import h5py
import numpy as np

# The command, with a checkpoint's files so small that a little lattice needs several.
SMALL_FILES = """
import hpcgcnn.io.state_files, hpcgcnn.cli
hpcgcnn.io.state_files.WRITER_BYTES = 5000
hpcgcnn.cli.main()
"""


def test_a_large_checkpoint_is_written_and_read_by_several_ranks(cli, python, tmp_path):
    run = "simulate", "fitzhugh-nagumo", "lattice.shape=[37, 45]", "run.steps=30"
    cli(*run, "-o", "whole.h5")
    for writers, files, readers in (6, 5, 2), (3, 3, 4):
        python("-c", SMALL_FILES, *run, "run.walltime=0.001", "-o", "cut.h5", "--overwrite", ranks=writers, code=75)
        assert len(list(tmp_path.glob("cut.h5.work/state-*.h5"))) == files
        cli(*run, "-o", "cut.h5", "--resume", ranks=readers)
        with h5py.File(tmp_path / "whole.h5") as whole, h5py.File(tmp_path / "cut.h5") as cut:
            np.testing.assert_array_equal(cut["frames"], whole["frames"])
