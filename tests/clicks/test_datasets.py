import hashlib
import io
import os
import zipfile
from pathlib import Path

import pytest

from mxcy.recommend import InputError, datasets
from tests.servers import serving


def published(member="ml-1m/ratings.dat", checksum="MD5 (ml-1m.zip) = {}\n"):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(member, "1::007::5::100\n2::7::3::101\n")
    digest = hashlib.md5(content.getvalue()).hexdigest()
    return {"ml-1m.zip": content.getvalue(), "ml-1m.zip.md5": checksum.format(digest).encode()}


@pytest.mark.parametrize("checksum", ["MD5 (ml-1m.zip) = {}\n", "{}  ml-1m.zip\n"])
def test_ratings_are_fetched_once_and_again_if_damaged(tmp_path, checksum):
    with serving(published(checksum=checksum)) as (address, asked):
        for damage, requests in ((False, 2), (False, 2), (True, 4)):
            if damage:
                (tmp_path / "ml-1m.zip").write_bytes(b"cut")
                (tmp_path / "ml-1m" / "ratings.dat").unlink()
            rows = datasets.movielens("1m", tmp_path, url=address)
            assert (list(rows.item_ids), rows.ratings.tolist(), len(asked)) == (["007", "7"], [5, 3], requests)


def test_an_archive_with_another_checksum_is_not_kept(tmp_path):
    with serving(published(checksum="0" * 32)) as (address, _), pytest.raises(OSError, match="does not match"):
        datasets.movielens("ml-1m", tmp_path, url=address)
    assert not list(tmp_path.iterdir())


def test_a_failed_download_says_where_to_put_the_archive_and_that_works(tmp_path):
    with serving({}) as (address, asked):
        with pytest.raises(OSError, match=f"save {address}/ml-1m.zip as ") as failure:
            datasets.movielens("1m", tmp_path, url=address)
        Path(str(failure.value).rpartition(" as ")[2].removesuffix(".")).write_bytes(published()["ml-1m.zip"])
        asked.clear()
        assert datasets.movielens("1m", tmp_path, url=address).ratings.tolist() == [5, 3]
    assert not asked


def test_unpacked_ratings_serve_until_a_newer_archive_arrives(tmp_path):
    (tmp_path / "ml-1m").mkdir()
    (tmp_path / "ml-1m" / "ratings.dat").write_text("1::2::4::100\n3::2::1::101\n")
    os.utime(tmp_path / "ml-1m" / "ratings.dat", (1000, 1000))
    with serving({}) as (address, _):
        assert datasets.movielens("1m", tmp_path, url=address).ratings.tolist() == [4, 1]
        (tmp_path / "ml-1m.zip").write_bytes(published()["ml-1m.zip"])
        os.utime(tmp_path / "ml-1m.zip", (0, 0))
        assert datasets.movielens("1m", tmp_path, url=address).ratings.tolist() == [5, 3]


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    with serving(published("../ratings.dat")) as (address, _), pytest.raises(ValueError, match="outside"):
        datasets.movielens("ml-1m", tmp_path, url=address)


def test_an_unknown_name_asks_for_nothing(tmp_path):
    with serving({}) as (address, asked), pytest.raises(InputError, match="ml-latest-small"):
        datasets.movielens("../2m", tmp_path, url=address)
    assert not asked


def test_the_shop_follows_its_seed_and_replaces_no_file(tmp_path):
    datasets.write_shop(tmp_path / "a")
    (tmp_path / "products.csv").write_text("mine")
    with pytest.raises(FileExistsError, match=r"products\.csv"):
        datasets.write_shop(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "products.csv"]
    datasets.write_shop(tmp_path / "b")
    assert all(path.read_text() == (tmp_path / "b" / path.name).read_text() for path in (tmp_path / "a").iterdir())
