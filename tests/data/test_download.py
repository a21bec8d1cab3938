import hashlib
import io
import os
import tarfile
import zipfile

import pytest

from mxcy._download import extract
from mxcy.gluon.utils import check_sha1, download
from tests.servers import serving

BODY = b"some bytes\n" * 100
SHA1 = hashlib.sha1(BODY).hexdigest()


def test_a_file_is_fetched_once_and_named_after_its_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving({"a/b.txt": BODY}) as (address, asked):
        assert download(f"{address}/a/b.txt?x=1") == "b.txt"
        assert download(f"{address}/a/b.txt", tmp_path, sha1_hash=SHA1) == str(tmp_path / "b.txt")
        assert len(asked) == 1
        download(f"{address}/a/b.txt", overwrite=True)
        assert len(asked) == 2
        assert check_sha1(download(f"{address}/a/b.txt", "new/folder/c"), SHA1.upper())


def test_a_file_with_another_hash_is_replaced_and_failures_are_tried_again(tmp_path):
    (tmp_path / "f").write_bytes(b"old")
    with serving({"f": [503, (BODY[:5], len(BODY)), BODY]}) as (address, _):
        download(f"{address}/f", tmp_path, sha1_hash=SHA1, retries=2)
    assert (tmp_path / "f").read_bytes() == BODY


@pytest.mark.parametrize(
    ("answer", "sha1", "cause", "attempts"),
    [(404, None, "404", 1), ((b"12", 9), None, "7 bytes before", 2), (b"other", SHA1, "SHA-1", 2)],
)
def test_a_failed_download_leaves_the_old_file(tmp_path, answer, sha1, cause, attempts):
    (tmp_path / "f").write_bytes(b"old")
    with serving({"f": answer}) as (address, asked), pytest.raises(OSError, match=cause):
        download(f"{address}/f", tmp_path, overwrite=True, sha1_hash=sha1, retries=1)
    assert (os.listdir(tmp_path), (tmp_path / "f").read_bytes(), len(asked)) == (["f"], b"old", attempts)


def test_only_web_addresses_are_taken(tmp_path):
    (tmp_path / "f").write_bytes(BODY)
    with pytest.raises(ValueError, match="http"):
        download((tmp_path / "f").as_uri(), tmp_path / "g")


@pytest.fixture(params=["zip", "tar"])
def archive_of(request, tmp_path):
    def pack(*names):
        path = tmp_path / "archive"
        with zipfile.ZipFile(path, "w") if request.param == "zip" else tarfile.open(path, "w:gz") as archive:
            for name in names:
                if request.param == "zip":
                    archive.writestr(name, BODY)
                else:
                    member = tarfile.TarInfo(name)
                    member.size = len(BODY)
                    archive.addfile(member, io.BytesIO(BODY))
        return path

    return pack


def test_archives_unpack_whole_or_by_name(archive_of, tmp_path):
    archive = archive_of("top/a", "top/b")
    assert extract(archive, tmp_path / "all") == [tmp_path / "all/top/a", tmp_path / "all/top/b"]
    assert [path.read_bytes() for path in extract(archive, tmp_path / "one", ["b"])] == [BODY]
    assert os.listdir(tmp_path / "one") == ["b"]
    with pytest.raises(ValueError, match="does not hold c"):
        extract(archive, tmp_path / "one", ["c"])


def test_archives_cannot_write_outside_their_folder(archive_of, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path)
    for name in ("../escaped", str(tmp_path / "escaped"), "link/escaped"):
        with pytest.raises(ValueError, match="outside"):
            extract(archive_of(name), tmp_path / "out")
    assert not (tmp_path / "escaped").exists()


def test_oversized_and_damaged_archives_are_refused(archive_of, tmp_path):
    archive = archive_of("a")
    with pytest.raises(ValueError, match="size limit"):
        extract(archive, tmp_path / "out", max_bytes=10)
    os.truncate(archive, 60)
    with pytest.raises(ValueError, match="not a whole"):
        extract(archive, tmp_path / "out")
