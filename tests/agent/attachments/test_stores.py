import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from chatloom.agent.attachments import FolderStore, Picture, is_key
from chatloom.agent.attachments.bucket import BucketStore, addressing
from chatloom.agent.errors import ChatloomError, SetupError
from tests.support.bucket import ACCESS_KEY, bucket_at, seaweed_bucket
from tests.support.processes import free_port

ONE, TWO = Picture.of(b"one", "png"), Picture.of(b"two", "jpg")
NOT_KEYS = ["", "../x", f"../{ONE.key}", f"{ONE.key}\n", ONE.key.upper(), "a.jpg", "*", "\0"]


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with seaweed_bucket(tmp_path_factory.mktemp("seaweed")) as started:
        yield started


@pytest.fixture(params=["folder", "bucket"])
def open_store(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return lambda name="images": FolderStore(tmp_path / "data" / name)
    bucket = request.getfixturevalue("bucket")
    bucket.use(monkeypatch)
    return lambda name="images": BucketStore(f"{bucket.url}/{tmp_path.name}/{name}/")


def test_a_picture_is_kept_once_until_deleted(open_store):
    store = open_store()
    assert (store.get(ONE.key), list(store.keys())) == (None, [])
    for picture in (ONE, TWO, ONE):
        store.put(picture)
    assert open_store().get(ONE.key) == b"one"
    assert sorted(store.keys()) == sorted([ONE.key, TWO.key])
    store.delete(ONE.key)
    store.delete(ONE.key)
    assert (store.get(ONE.key), list(store.keys())) == (None, [TWO.key])


def test_stores_side_by_side_share_nothing(open_store):
    open_store("images2").put(ONE)
    assert (open_store().get(ONE.key), list(open_store().keys())) == (None, [])


def test_what_is_not_a_key_reaches_no_file(open_store):
    store = open_store()
    store.put(ONE)
    for text in NOT_KEYS:
        assert not is_key(text)
        assert store.get(text) is None
        store.delete(text)
        with pytest.raises(ValueError, match="not a picture's key"):
            store.put(Picture(text, b"x"))
    assert list(store.keys()) == [ONE.key]


def test_threads_that_put_one_picture_each_read_it_whole(open_store):
    store, large = open_store(), Picture.of(bytes(range(256)) * 4000, "jpg")

    def put_and_get(_):
        store.put(large)
        return store.get(large.key)

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(put_and_get, range(8))) == {large.data}


def test_the_folder_is_private_and_holds_only_pictures(tmp_path):
    FolderStore(tmp_path / "images").put(ONE)
    paths = list(tmp_path.rglob("*"))
    assert [path.name for path in paths if path.is_file()] == [ONE.key]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


def test_a_full_disk_is_a_storage_error_that_leaves_nothing(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = FolderStore(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(ChatloomError, match="No space left") as caught:
            store.put(ONE)
    assert caught.value.code == "storage_error"
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
    store.put(ONE)
    assert store.get(ONE.key) == b"one"


def test_a_killed_writers_files_go_with_age_or_with_their_picture(tmp_path):
    FolderStore(tmp_path).put(ONE)
    old, young = (tmp_path / "unfinished" / f"{picture.key}x" for picture in (TWO, ONE))
    old.touch()
    young.touch()
    os.utime(old, (0, 0))
    store = FolderStore(tmp_path)
    assert (old.exists(), young.exists(), list(store.keys())) == (False, True, [ONE.key])
    store.delete(ONE.key)
    assert not young.exists()


def failures(store):
    calls = [(store.put, ONE), (store.get, ONE.key), (store.delete, ONE.key), (list, store.keys())]
    for function, argument in calls:
        with pytest.raises(ChatloomError) as caught:
            function(argument)
        assert caught.value.code == "storage_error"
        yield caught.value


def test_a_wrong_secret_is_named_and_not_worth_a_retry(bucket, monkeypatch):
    bucket.use(monkeypatch, AWS_SECRET_ACCESS_KEY="wrong")
    for error in failures(BucketStore(bucket.url)):
        assert "SignatureDoesNotMatch" in error.message
        assert ACCESS_KEY not in error.message
        assert not error.retryable


def test_a_missing_bucket_is_not_taken_for_a_missing_picture(bucket, monkeypatch):
    bucket.use(monkeypatch)
    with pytest.raises(ChatloomError, match="NoSuchBucket"):
        BucketStore("s3://absent").get(ONE.key)


def test_a_server_that_is_down_is_worth_a_retry(monkeypatch):
    bucket = bucket_at(free_port())
    bucket.use(monkeypatch)
    for error in failures(BucketStore(bucket.url)):
        assert "unreachable" in error.message
        assert error.retryable


@pytest.mark.parametrize("url", ["", "pictures", "s3://", "s3://key:secret@pictures/x"])
def test_a_bad_bucket_url_stops_start_up(url):
    with pytest.raises(SetupError, match="s3://bucket/prefix"):
        BucketStore(url)


@pytest.mark.parametrize(
    ("endpoint", "asked", "expected", "virtual"),
    [
        ("http://minio:9000/", "", "http://minio:9000", False),
        ("https://s3.example", "True", "https://b-125.s3.example", True),
        ("cos.ap-beijing.myqcloud.com", "", "https://b-125.cos.ap-beijing.myqcloud.com", True),
        ("https://b-125.cos.x.myqcloud.com", "", "https://b-125.cos.x.myqcloud.com", True),
    ],
)
def test_a_virtual_hosted_endpoint_gets_the_bucket_once(endpoint, asked, expected, virtual):
    env = {"AWS_ENDPOINT_URL": endpoint, "AWS_VIRTUAL_HOSTED_STYLE_REQUEST": asked}
    assert addressing("b-125", env) == {
        "aws_endpoint_url_s3": expected,
        "virtual_hosted_style_request": virtual,
    }
