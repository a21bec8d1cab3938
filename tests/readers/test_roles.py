"""Which column is taken for what, and what its cells mean."""

import logging
from datetime import UTC, datetime

import numpy as np
import pytest

from mxcy.recommend import read_features, read_interactions
from mxcy.recommend.data.missing import MISSING_WORDS
from mxcy.recommend.readers import names
from mxcy.recommend.readers.interactions import read_like_training
from tests.processes import ROOT
from tests.readers.views import listed, refused

T, U = 1_500_000_000, 1_500_000_100


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,01\nb,1\n", {}, []),
        ("item;user\n01;a\n1;b\n", {}, []),
        ("a::01::4::7\nb::1::5::9\n", {}, [(4, 5), (7, 9)]),
        ("a,01,?,7\nb,1,,9\n", {"rating": False}, [(7, 9)]),
        ("a,01,1970-01-02\nb,1,1970-01-01\n", {}, [(86400, 0)]),
        ("1970-01-02,a,01\n1970-01-01,b,1\n", {}, [(86400, 0)]),
        ("a,01,7\nb,1,9\n", {"time": 3}, [(7, 9)]),
        (f"a,01,{T}\nb,1,{U}\n", {}, [(T, U)]),
        (f"a,01,{T}000\nb,1,{U}000\n", {}, [(T * 1000, U * 1000)]),
        (f"a,01,{T}\nb,1,{U}\n", {"time": False}, []),
        ("a,01,20240131\nb,1,20240201\n", {}, [(20240131, 20240201)]),
        (f"01,a,4,{T}\n1,b,5,{U}\n", {"user": 2, "item": 1}, [(T, U)]),
        ("Plays\nn,what,who\n4,01,a\n5,1,b\n", {"user": "Who", "item": "what", "rating": "n"}, [(4, 5)]),
        ("n,what,who\n4,01,a\n5,1,b\n", {"user": 3, "item": 2, "rating": 1}, [(4, 5)]),
        ("user,item,score\na,x,01\nb,x,1\n", {"item": "score"}, []),
        ("user,ad_id\na,01\nb,1\n", {}, []),
        ("user,item,clicked\na,01,yes\nb,1,NO\n", {}, [(1, 0)]),
        ("user,item,x,y\na,01,3,-7\nb,1,4,2\n", {}, []),
        (f"user,item,order_id,made\na,01,{U},{T}\nb,1,{T},{U}\n", {}, [(T, U)]),
        (f"user,item,date,timestamp\na,01,2017-07-14,{T}\nb,1,2017-07-14,{U}\n", {}, [(T, U)]),
        ("user,item,date,time\na,01,1970-01-02,12:30\nb,1,1970-01-01,13:00\n", {}, [(86400, 0)]),
        ("a#01#4\nb#1#5\n", {"sep": "#"}, [(4, 5)]),
        ("user,item,plays\na,01,3\nb,1,0\n", {"weight": True}, [(3, 0)]),
        ("user,item,event\na,01,buy\nb,1,view\n", {"event_weights": {"view": 1, "buy": 5}}, [(5, 1)]),
        ("a,01,2,3\nb,1,1,3\n", {"event": 3, "weight": 4, "event_weights": {1: 0.5, 2: np.float32(2)}}, [(6, 1.5)]),
    ],
)
def test_columns_are_found_or_named(put, text, options, expected):
    assert listed(read_interactions(put(text), **options)) == list(zip("ab", ["01", "1"], *expected))


@pytest.mark.parametrize(
    "header",
    [
        "userID,artistID,rating,ts,x",
        "User-ID,ISBN,Book-Rating,Date,x",
        "user_id:token,item_id:token,rating:float,timestamp:float,x",
        "reviewerID,asin,overall,unixReviewTime,reviewerName",
        "user_id,asin,rating,timestamp,parent_asin",
        "user_id,business_id,stars,date,review_id",
        "CustomerID,StockCode,score,InvoiceDate,InvoiceNo",
        "customer_id,article_id,rating,t_dat,sales_channel_id",
        "household_id,product_id,rating,transaction_timestamp,basket_id",
        "user_id,product_id,rating,event_time,user_session",
        "Cust_Id,Movie_Id,Rating,Date,Movie",
        "session,aid,rating,ts,type",
        "user_idx,track_uuid,label,when,artist_id",
    ],
)
def test_the_headers_of_public_files(put, header):
    assert listed(read_interactions(put(f"{header}\n1,2,3,{T},5\n"))) == [("1", "2", 3, T)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user,item\na,b\n", {"rating": True}, "line 1: the header has no rating column"),
        ("user,item\na,b\n", {"weight": True}, "line 1: the header has no weight column"),
        ("user,item\na,b\n", {"time": "when"}, "line 1: there is no column 'when'"),
        ("user,item\na,b\n", {"user": 1, "item": "user"}, "cannot be both the item and the user"),
        ("user,item\na,b\n", {"min_rating": 4}, "has no ratings for min_rating"),
        ("user,movie,book,rating\na,b,c,1\n", {}, "line 1: both column 'movie' and column 'book' may be the item"),
        ("a,b\n", {"rating": True}, "line 1: the row has 2 cells, and no rating"),
        ("a#b\n", {}, "Check the separator"),
        ("1,2,3,4,5\n", {}, "line 1: the row has 5 cells"),
        ("4.0,x,a\n", {"user": 3}, "line 1: the row has 3 cells"),
        ("who,what\n1,2\n", {}, "the header has no user column among 'who' and 'what'"),
        ("movieId,title\n1,Heat\n", {}, "the header has no user column"),
        ("user,visited\na,2024-01-01\n", {}, "the header has no item column"),
        (f"{T},a,b\n", {}, "column 1 may be the time, or else the user or the item"),
        ("1,2024-01-01,7,0\n", {}, "column 2 is the time, so the user, the item and the rating are not in"),
        ("user,item,time\na,b,1\na,c,soon\n", {"time": True}, "line 3: the time 'soon' is not a number"),
        ("user,item,event\na,b,view\na,c,buy\n", {"event_weights": {"view": 1}}, "line 3: the event 'buy' has no"),
        ("user,item,event\na,b,view\n", {"event_weights": {"view": -1}}, "must be numbers from 0 on"),
        ("user,item,event\na,b,view\n", {"event": True}, "goes with event_weights"),
        ("user,item,n\na,b,-1\n", {"weight": "n"}, "line 2: the weight '-1' is not between 0 and"),
        ("user,item\n,b\nNULL,c\n", {}, "there are only 2 rows without a user"),
        ("7,a\n1.23457E+11,a\n", {}, "line 2: the user '1.23457E+11' is a float, so ids may have been rounded"),
        ("a\t1 2\nb\t3 4 5\n", {}, "'1 2' in column 2 may be a list of items"),
        ("1 0:1\n", {}, "is a LibSVM file"),
    ],
)
def test_columns_that_cannot_be_told_are_refused(put, text, options, message):
    with refused(message):
        read_interactions(put(text), **options)


def test_a_read_says_what_it_took_and_what_it_left(put, caplog):
    caplog.set_level(logging.INFO, "mxcy")
    read_interactions(put("item,user,event\ntea,NA,view\njam,ann,view\n"))
    assert "column 'item' is the item ('tea') and column 'user' is the user ('ann')" in caplog.text
    assert "unless event_weights= or --event-weights puts column 'event' to use" in caplog.text


@pytest.mark.parametrize(
    ("header", "first", "second", "message"),
    [
        ("date,x", "01/02/2024,1", "02/01/2024,1", "line 2: '01/02/2024' may have the day or the month first"),
        ("date,x", "2024-01-01,1", ",1", "line 3: the time is empty"),
        ("paid,sent", f"2024-01-01,{T}", f"2024-01-02,{U}", "both column 'paid' and column 'sent' may be the time"),
        ("time,seen", "35,2024-01-01", "7,2024-01-02", "both column 'time' and column 'seen' may be the time"),
        ("date,created_at", f"2024-01-01,{T}", f"2024-01-02,{U}", "both column 'date' and column 'created_at'"),
    ],
)
def test_bad_times_matter_only_to_what_needs_them(put, header, first, second, message):
    rows = read_interactions(put(f"user,item,{header}\na,b,{first}\na,c,{second}\n"))
    assert len(rows.split(0.5)[0]) == 1
    for by in ("time", "last"):
        with refused(message):
            rows.split(by=by)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M:%S.000",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%y %H:%M:%S",
        "%B %d, %Y %H:%M:%S UTC",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%a %b %d %H:%M:%S +0000 %Y",
    ],
)
def test_spellings_of_the_same_times(put, rng, spelling):
    seconds = [0, 43200, *rng.integers(2 * 10**9, size=50).tolist()]
    path = put("".join(f"a\tb\t{datetime.fromtimestamp(at, UTC):{spelling}}\n" for at in seconds))
    assert read_interactions(path).times.tolist() == seconds


def test_times_honour_their_zone(put):
    stamps = ["2024-03-01 00:10:00.25+05:30", "2024-02-29T23:00-04"]
    rows = read_interactions(put("".join(f"a,b,{stamp}\n" for stamp in stamps)))
    assert rows.times.tolist() == [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        ("1/1/2024 1/2/2024", "line 2: '1/2/2024' may have the day or the month first"),
        ("1/2/2024 1/13/2024 13/1/2024", "line 3: the time '13/1/2024' is not a date like those above it"),
        ("2024-02-29 2023-02-29", "line 2: the time '2023-02-29' is not a date"),
        ("1700000000 soon", "line 2: the time 'soon' is not a number"),
    ],
)
def test_doubtful_times_are_refused(put, dates, message):
    with refused(message):
        read_interactions(put("".join(f"a,b,{date}\n" for date in dates.split())), time=3)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ("7.0 12.0 7", "7 12 7"),
        ("7 7.0 v7", "7 7.0 v7"),
        ("-1 +1 -0 01 1e5", "-1 +1 -0 01 1e5"),
        (f"{'5 ' * 99}{2**63} 5", f"{'5 ' * 99}{2**63} 5"),
    ],
    ids=range(4),
)
def test_ids_are_kept_as_they_are_written_unless_all_are_whole_numbers(put, small_blocks, ids, expected):
    rows = read_interactions(put("".join(f"{id},a\n" for id in ids.split())))
    assert rows.user_ids.texts(rows.user_codes) == expected.split() and len(rows.user_ids) == len(set(expected.split()))


def test_later_files_are_read_like_the_training_file(put):
    options = {"user": "who", "rating": False, "sep": "#", "event_weights": {"buy": 2}}
    remembered = read_interactions(put("who#item#rating#event\na#x#0#buy\n"), **options).columns
    later = {"who": ["b", None], "item": ["y", "z"], "rating": [0, 0], "event": ["buy", "buy"]}
    assert listed(read_like_training(later, remembered, {})) == [("b", "y", 2)]
    asked = {"rating": True, "event": False}
    assert listed(read_like_training(later, remembered, asked, keeps_all=True)) == [("b", "y", 0), ("", "z", 0)]
    with refused("It was read like the training file, with user='who'"):
        read_like_training(put("user,item\na,x\n"), remembered, {})


def test_features_are_categories_and_deciles(put):
    rows = (f"0{n};a|b{n}|NA;{'NULL' if n == 3 else 1900 + n};{n % 2},0;{n};2024-01-{n + 1}\n" for n in range(20))
    features = read_features(path := put("Films\nid;Genres;year;Stars;studioId;added\n" + "".join(rows)))
    expected = ["genres=a", "genres=b19", "year=decile 10", "stars=1", "studioid=19", "added=decile 10"]
    assert features["019"] == expected
    assert [read_features(path, columns=["year"])[id] for id in ("00", "03")] == [["year=decile 1"], []]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("genre,Movie ID\nwar,007\n,\ndrama,NA\n", {"007": ["genre=war"]}),
        ("1::Heat::Drama|War\n", {"1": ["2=Heat", "3=Drama", "3=War"]}),
        ("m1,war\nm2,drama\n", {"m1": ["2=war"], "m2": ["2=drama"]}),
        ("name,kind\nann,x\nann,y\n", {"ann": ["kind=x", "kind=y"]}),
        ("id,2023,zip\nann,1,02134\n", {"ann": ["2023=1", "zip=02134"]}),
    ],
)
def test_the_id_and_the_header_of_features_are_found(put, text, expected):
    assert read_features(put(text)) == expected


def test_the_manual_lists_the_names_and_the_missing_values():
    manual = (ROOT / "docs/reading.md").read_text("utf-8")
    for role, tiers in names.TIERS.items():
        assert f"| {role} | {'; '.join(tier.replace(' ', ', ') for tier in tiers)} |" in manual.replace("_", "")
    assert all(f"`{word}`" in manual for word in MISSING_WORDS if word)
