from litewebnn import cache, limits
from litewebnn.cache import Cache


def test_entries_go_by_age_and_by_bytes():
    kept = Cache(most_entries=3)
    for key in "abc":
        kept.put(key, key, 1)
    kept.get("a")
    kept.put("d", "d", limits.KEPT_BYTES - 2)
    assert [*map(kept.get, "abcd")] == ["a", None, "c", "d"]
    kept.put("e", "e", 2 * limits.KEPT_BYTES)
    assert (len(kept), kept.get("e")) == (1, "e")


def test_making_room_leaves_the_latest_for_last():
    kept = Cache()
    for key in "abc":
        kept.put(key, key, 1)
    assert [len(kept) for _ in cache.making_room()] == [3, 1, 0]
