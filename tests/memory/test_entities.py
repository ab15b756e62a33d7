import random
import string

import pytest

from memonaut.memory.facts.entities import create_matcher, extract_entities


@pytest.mark.parametrize(
    "value, text",
    [
        ("1299", "Total: $1,299.00"),
        ("$1299.50", "Summe 1.299,50 €"),
        ("5550142000", "Call (555) 014-2000."),
        ("555 014 2000", "tel:5550142000"),
        ("07700 900123", "Phone: +44 7700 900123"),
        ("+1 202 555 0143", "(202) 555-0143"),
        ("2024-03-05", "Due on March 5th, 2024"),
        ("03/05/2024", "5 Mar 2024"),
        ("k7m2q", "Code K7M-2Q"),
        ("jose  MUÑOZ", "José Muñoz"),
        ("Ada@Shop.example", "Write to ada@shop.example."),
        ("東京", "配送先は東京都です"),
        ("4471", "注文番号４４７１"),
        ("25", "It weighs 25kg"),
        ("3.11.2", "Python 3.11.2"),
        ("-4", "Low: -4 °C"),
        ("+++", "Rated +++"),
    ],
)
def test_value_matches_in_another_format(value, text):
    assert create_matcher(value)(text)


@pytest.mark.parametrize(
    "value, text",
    [
        ("15", "1.5 kg"),
        ("15 kg", "1.5 kg"),
        ("299", "$1,299"),
        ("129", "1299"),
        ("13785", "Code 013785"),
        ("K7M", "K7M2Q"),
        ("7", "K7M2Q"),
        ("Ann", "Annabel"),
        ("ada@shop", "ada@shop.example"),
        ("ada@shop.example", "b.ada@shop.example"),
        ("2024-03-05", "March 6, 2024"),
        ("+44 7700 900123", "+49 7700 900123"),
        ("125", "0.125"),
        ("3.11", "Python 3.11.2"),
        ("-4", "4"),
    ],
)
def test_similar_value_does_not_match(value, text):
    assert not create_matcher(value)(text)


@pytest.mark.parametrize(
    "answer, expected",
    [
        ("The kettle costs $24.99 at Alder Works.", ["$24.99", "Alder Works"]),
        ('It ships on March 5, 2024 as "express saver".', ["March 5, 2024", "express saver"]),
        ("Write to ada@shop.example or call +44 20 7946 0018", ["ada@shop.example", "+44 20 7946 0018"]),
        ("Paris is where it was made, in 1890.", ["Paris", "1890"]),
        ("dark green", ["dark green"]),
        ("Done.", []),
        ("No, it is not in stock at the moment.", []),
    ],
)
def test_entities_are_extracted_from_an_answer(answer, expected):
    assert extract_entities(answer) == expected


def test_random_text_matches_itself_and_contains_its_entities():
    rng = random.Random(0)
    alphabet = string.printable + "0123456789" * 3 + "   éß東€"
    for _ in range(1500):
        text = "".join(rng.choices(alphabet, k=rng.randint(1, 12)))
        assert create_matcher(text)(text), text
        assert all(entity in text for entity in extract_entities(text))
