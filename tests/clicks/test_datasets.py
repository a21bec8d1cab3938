import hashlib
import io
import zipfile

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
            rows = datasets.movielens("1m", tmp_path, url=address)
            assert (list(rows.item_ids), rows.ratings.tolist(), len(asked)) == (["007", "7"], [5, 3], requests)


def test_an_archive_with_another_checksum_is_not_kept(tmp_path):
    with serving(published(checksum="0" * 32)) as (address, _), pytest.raises(OSError, match="does not match"):
        datasets.movielens("ml-1m", tmp_path, url=address)
    assert not (tmp_path / "ml-1m.zip").exists()


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    with serving(published("../ratings.dat")) as (address, _), pytest.raises(ValueError, match="outside"):
        datasets.movielens("ml-1m", tmp_path, url=address)


def test_an_unknown_name_asks_for_nothing(tmp_path):
    with serving({}) as (address, asked), pytest.raises(InputError, match="ml-latest-small"):
        datasets.movielens("../2m", tmp_path, url=address)
    assert not asked
