from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatloom.agent.errors import ChatloomError
from chatloom.services.requests.times import Clock

CLOCK = Clock(ZoneInfo("Asia/Shanghai"))


@pytest.mark.parametrize(
    "written",
    [
        "2027-01-02T08:00:00+08:00",
        "2027-01-02T08:00:00 08:00",
        "2027-01-02 08:00:00 +0800",
        "2027-01-02t00:00:00.000z",
        "2027-01-02 00:00:00 UTC",
        "2027-01-01T19:00-05:00",
        "20270102T080000",
        "202701020800",
        20270102080000,
        "2027-01-02T08",
        " 2027-01-02 08:00:00\r\n",
        "2027/1/2 8:00",
        "2027/1/2, 8:00:00 am",
        "2027.1.2 8:00",
        "2027年1月2日 8:00",
        "2027年01月02日08:00",
        "２０２７／１／２　８：００",
        1798848000,
        1798848000.0,
        1798848000000,
        "1798848000",
        "1798848000000",
    ],
)
def test_each_spelling_of_a_time_reads_the_same(written):
    assert CLOCK.show(CLOCK.moment(written, "timestamp")) == "2027-01-02T08:00:00+08:00"


@pytest.mark.parametrize("written", ["2027-01-02", "2027/1/2", "2027年1月2日", "20270102"])
def test_a_date_starts_at_midnight_and_ends_with_its_day(written):
    span = CLOCK.span(written, written)

    assert CLOCK.show(span.start) == "2027-01-02T00:00:00+08:00"
    assert CLOCK.show(span.end) == "2027-01-02T23:59:59.999+08:00"


def test_a_day_on_which_clocks_change_has_its_real_length():
    span = Clock(ZoneInfo("Europe/Berlin")).span("2027-03-28", "2027-03-28")

    assert span.end + 1 - span.start == 23 * 3600_000


@pytest.mark.parametrize(
    "written", ["01/02/2027", "2027-02-30", "2027", "soon", "1798848000000000", -5, "1969-01-01"]
)
def test_an_ambiguous_or_impossible_time_is_refused_by_name(written):
    with pytest.raises(ChatloomError, match=r"^timestamp: "):
        CLOCK.moment(written, "timestamp")


@given(st.integers(0, 8 * 10**12))
def test_a_shown_time_reads_back(at):
    assert CLOCK.moment(CLOCK.show(at), "timestamp") == at


@given(st.text("0123456789-/:.+ TZ年月日PM", max_size=30) | st.floats() | st.integers())
def test_any_input_is_a_time_or_a_clear_error(written):
    try:
        span = CLOCK.span(written, written)
    except ChatloomError as error:
        assert error.message.startswith("start_time: ")
    else:
        assert 0 <= span.start <= span.end
