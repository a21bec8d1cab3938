"""Check an installed mxcy: train with the command, recommend, and find the data files of the package."""

import subprocess
import tempfile
from pathlib import Path

import mxcy
from mxcy.gpu import source


def main() -> None:
    assert not Path(mxcy.__file__).is_relative_to(Path(__file__).parents[1] / "mxcy"), "This is the checkout's mxcy."
    # Two groups of users have ten items each, and each user lacks one of them.
    pairs = [(user, user % 2 * 10 + item) for user in range(200) for item in range(10) if item != user // 2 % 10]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "events.csv").write_text("user,item\n" + "".join(f"u{user},i{item}\n" for user, item in pairs))
        subprocess.run(["mxcy", "train", "events.csv", "--model", "bpr", "--out", "model"], cwd=folder, check=True)
        best = subprocess.check_output(["mxcy", "recommend", "model", "--user", "u7", "-k", "1"], cwd=folder, text=True)
    assert "i13" in best, best
    kernels = [source.text_of(path.name, ()) for path in source.FOLDER.glob("*.cu")]
    assert kernels and all(kernels), "The CUDA sources are missing."
    print(f"mxcy {mxcy.__version__} works from {Path(mxcy.__file__).parent}.")


if __name__ == "__main__":
    main()
