import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.services.follow_up.direction import in_order


@pytest.mark.parametrize(
    "kept",
    [
        "+971 4 123 4567",
        "(04) 123-4567",
        "2027-01-02",
        "MDU-2025-7",
        "6/12",
        "< 3/60",
        "٠٤ ١٢٣ ٤٥٦٧",
        "eye@example.org",
    ],
)
def test_what_reads_from_the_left_stays_in_one_piece(kept):
    marked = str(in_order(f"اتصل على {kept}. شكرا")).replace(' class="nowrap"', "")
    assert marked == f'اتصل على <bdo dir="ltr">{html.escape(kept)}</bdo>. شكرا'


@settings(derandomize=True, deadline=None)
@given(st.text(alphabet="اب،א a1٢+-().<>&/"))
def test_the_markup_adds_and_loses_no_text(text):
    bare = re.sub("</?bdo[^<>]*>", "", in_order(text))
    assert "<" not in bare and html.unescape(bare) == text
