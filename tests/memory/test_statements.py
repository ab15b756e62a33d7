import sys

import pytest

from memonaut.cli.main import main
from memonaut.envs import InputError
from memonaut.memory import Store
from memonaut.memory.facts.statement_parser import parse_statements
from memonaut.memory.stated import list_stated_facts, read_statements, state

EXPECTED = [("Phone", "555-0142"), ("City", "Zürich")]


def parse_pairs(text):
    return [(statement.relation, statement.value) for statement in parse_statements(text)]


@pytest.mark.parametrize(
    "text",
    [
        "Field,Value\nPhone,555-0142\nCity,Zürich",
        "Exported on;2026-01-01;\n;;\nLabel;Value;Note\nPhone;555-0142;work\nCity;Zürich;\nFax;;\n",
        "sep=;\nId;Value;Key\n1;555-0142;Phone\n2;Zürich;City",
        "Ada's sheet,,\nPhone,555-0142,work\nCity,Zürich,",
        'Household 2026\n"Phone","555-0142"\n"City","Zürich"',
        ",Phone,555-0142\n,City,Zürich",
        "Phone\tCity\n555-0142\tZürich",
        "# Me\n\n| Field | Value |\n|---|---|\n| Phone | 555-0142 |\n| City | Zürich |",
        "My details\nMy Phone is 555-0142\nCity=Zürich",
        "My\xa0Phone\xa0is\xa0555-0142\nCity:\xa0Zürich",
        '// exported\n```json\n{"Phone": "555-0142", "City": "Zürich"}\n```',
        'Facts\n"Phone: 555-0142"\n"City: Zürich"',
        '{\n  "Phone": "555-0142",\n  "City": "Z\\u00fcrich",\n  "Fax": null\n}',
        '{"facts": ["Phone: 555-0142", "City: Zürich"]}',
        '[{"label": "Phone", "value": "555-0142", "note": "work"}, {"label": "City", "value": "Zürich"}]',
        '{"Phone": "555-0142"}\n{"City": "Zürich"}',
    ],
)
def test_each_format_gives_only_its_labels_and_values(text):
    assert parse_pairs(text) == EXPECTED


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Phone,555-0142,work\nPhone,555-0199,home", [("Phone (work)", "555-0142"), ("Phone (home)", "555-0199")]),
        ('Address,"12 Main St,\nOslo"', [("Address", "12 Main St, Oslo")]),
        ("Address,12 Main St, Oslo", [("Address", "12 Main St, Oslo")]),
        ("Street,Baker Street", [("Street", "Baker Street")]),
        ("My budget is 1,299", [("budget", "1,299")]),
        ("I like tea, coffee and cake", [("", "I like tea, coffee and cake")]),
        ('{"wife": {"email": "b@x.example"}, "size": 9.50}', [("wife email", "b@x.example"), ("size", "9.50")]),
    ],
)
def test_value_with_a_delimiter_is_not_split(text, expected):
    assert parse_pairs(text) == expected


@pytest.mark.parametrize(
    "text, message",
    [
        ("City,Oslo\nAllergy,nuts,soy", "Line 2 has more than two cells"),
        ("Field,Value\nAllergy,nuts,soy", "Line 2 has more cells than the header"),
        ('{\n"City": "Oslo",,\n}', "Line 2 is not valid JSON"),
        ("[" * 500_000, "nested too deeply"),
    ],
    ids=range(4),
)
def test_ambiguous_or_malformed_text_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        parse_statements(text)


def test_skipped_content_is_reported(caplog):
    parse_statements("Title,,\nField,Value,Note\nPhone,555-0142,work")
    assert [message[:6] for message in caplog.messages] == ["Line 1", "Line 3"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_facts_file_is_decoded_as_excel_saves_it(tmp_path, encoding):
    (tmp_path / "me.csv").write_bytes("Phone;555-0142\r\nCity;Zürich\r\n".encode(encoding))
    assert parse_pairs(read_statements(tmp_path / "me.csv")) == EXPECTED


@pytest.mark.parametrize(
    "first, second, supersedes",
    [
        ("My phone number is 555-0100", "Phone: 555-0199", True),
        ("Telephone: 555-0100", "Phone no.: 555-0199", True),
        ("My e-mail address is a@x.example", "Email: b@x.example", True),
        ("ZIP: 0150", "My postal code is 5003", True),
        ("City: Oslo", "My city is Bergen", True),
        ("Phone: 555-0100", "Work phone: 555-0199", False),
        ("My email is a@x.example", "My wife's email is b@x.example", False),
        ("Allergy: nuts", "My allergy is soy", False),
        ("Language: Polish", "Language: German", False),
        ("Child's name: Ada", "Child's name: Ben", False),
    ],
)
def test_only_a_single_valued_label_supersedes(first, second, supersedes):
    with Store() as store:
        state(store, first)
        (newer,) = state(store, second)
        assert list_stated_facts(store)[0].superseded_by == (newer.source if supersedes else None)


@pytest.mark.parametrize("name", ["me.cvs", "my facts.csv", "~/facts", "data/facts", "C:\\me", "me.xlsx", "profile"])
def test_mistyped_file_name_is_not_stored(name, tmp_path, monkeypatch, capsys):
    (tmp_path / "profile.csv").write_text("City,Oslo")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["memonaut", "memory", "add", name])
    with pytest.raises(SystemExit):
        main()
    assert f"Can't read {name}" in capsys.readouterr().err
    with Store() as store:
        assert list_stated_facts(store) == []
