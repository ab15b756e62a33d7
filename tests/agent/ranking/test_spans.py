import pytest

from memonaut.agent.ranking.spans import list_spans


@pytest.mark.parametrize(
    "task, expected",
    [
        ('Name it "Tea, green (loose)".', "Tea, green (loose)"),
        ("Mail it to ada@example.org.", "ada@example.org"),
        ("Log in with {{password}}, please", "{{password}}"),
        ("Set the price to $12.50.", "12.50"),
        ("Add Ada Lovelace, from London", "Ada Lovelace"),
    ],
)
def test_a_value_is_a_span_without_its_punctuation(task, expected):
    assert expected in [span.text for span in list_spans(task)]


def test_no_span_splits_a_quotation_or_crosses_a_comma():
    assert [span.text for span in list_spans('Add "green tea" now, please')] == ["green tea", "Add", "now", "please"]
