"""What `programs.py` cannot compare with MXNet: random augmenters, errors and logs."""

import random
import re

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy.contrib.text import embedding


@pytest.mark.parametrize("settings", [{"rand_crop": 1}, {"rand_pad": 1}, {"rand_crop": 1, "rand_mirror": True}])
def test_a_box_follows_its_object_through_random_augmenters(settings):
    random.seed(0)
    pixels = np.zeros((60, 80, 3), "uint8")
    pixels[15:45, 8:40] = 255
    augmenters, boxes = mx.image.CreateDetAugmenter((3, 100, 100), pad_val=0, **settings), set()
    for _ in range(10):
        image, label = nd.array(pixels, dtype="uint8"), np.array([[7, 0.1, 0.25, 0.5, 0.75]])
        for augmenter in augmenters:
            image, label = augmenter(image, label)
        bright = np.argwhere(image.asnumpy()[..., 0].T > 127)
        np.testing.assert_allclose(label, [[7, *bright.min(0) / 100, *(bright.max(0) + 1) / 100]], atol=0.015)
        boxes.add(label.tobytes())
    assert len(boxes) > 5


@pytest.mark.parametrize("text", ["a 1 2\nb 3 4", "\ufeffa 1 2 \r\n\r\nb 3 4 \r\n", "2 2\na 1 2\nb 3 4\n"])
def test_word_vectors_are_read_however_the_file_was_saved(text, tmp_path):
    (tmp_path / "glove").mkdir()
    (tmp_path / "glove" / "own.txt").write_bytes(text.encode())
    vectors = embedding.create("glove", pretrained_file_name="own.txt", embedding_root=tmp_path)
    assert vectors.get_vecs_by_tokens(["b", "a", "c"]).asnumpy().tolist() == [[3, 4], [1, 2], [0, 0]]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"a 1 2\nb 3", "line 2"),
        (b"a 1 x", "line 1.*'x'"),
        (b"a\t1\t2", "elem_delim"),
        (b"\xe9 1", "encoding"),
        (b"", "no"),
    ],
)
def test_a_malformed_file_of_vectors_is_refused(contents, cause, tmp_path):
    (tmp_path / "vectors").write_bytes(contents)
    with pytest.raises(mx.MXNetError, match=cause):
        embedding.CustomEmbedding(tmp_path / "vectors")


def test_a_logger_writes_each_line_once(tmp_path):
    for _ in range(2):
        logger = mx.log.get_logger(str(tmp_path), tmp_path / "log", level=mx.log.INFO)
    logger.debug("hidden")
    logger.info("shown")
    logger.handlers[0].close()
    assert re.fullmatch(r"I\d{4} .*test_parts.py.*\] shown\n", (tmp_path / "log").read_text())
