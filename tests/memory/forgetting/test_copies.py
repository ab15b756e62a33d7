import gzip
import io
import json
import zipfile
import zlib

import pytest

from memonaut.agent import Agent
from memonaut.eval import evaluate, export
from memonaut.eval.results.run_directory import read_results
from memonaut.memory import Store
from memonaut.memory.forgetting import execute_plan, plan
from memonaut.memory.forgetting.unblocking import lift_blocks
from memonaut.memory.storage.archive_writer import export_store
from memonaut.memory.storage.external_copies import filter_forgotten_ids
from memonaut.memory.storage.integrity import find_problems

NAME = "Zoë Quill"


def create_zip(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def create_pdf(text):
    stream = zlib.compress(f"BT /F 12 Tf ({text}) Tj ET".encode("cp1252"))
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    return (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        f"3 0 obj<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F{font}>>>>>>endobj\n"
        f"4 0 obj<</Length {len(stream)}/Filter/FlateDecode>>stream\n{stream.decode('latin-1')}\nendstream\nendobj\n"
        "trailer<</Root 1 0 R>>\nstartxref\n0\n%%EOF\n"
    ).encode("latin-1")


def create_xlsx(text):
    cells = "".join(f"<si><t>{word}</t></si>" for word in text.split())
    return create_zip("xl/sharedStrings.xml", f"<sst>{cells}</sst>".encode("ascii", "xmlcharrefreplace"))


ENCODERS = {
    "cp1252.csv": lambda text: f"id;name\r\n1;{text}\r\n".encode("cp1252"),
    "utf16.csv": lambda text: f"id\tname\r\n1\t{text}\r\n".encode("utf-16"),
    "escaped.json": lambda text: json.dumps({"name": f"To\n{text}"}).encode(),
    "sheet.xlsx": create_xlsx,
    "sheet.xls": lambda text: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(505) + text.encode("utf-16-le") + bytes(99),
    "nested.zip": lambda text: create_zip("sheet.xlsx", create_xlsx(text)),
    "log.gz": lambda text: gzip.compress(text.encode()),
    "bill.pdf": create_pdf,
}


@pytest.mark.parametrize("file_name", ENCODERS)
def test_download_is_searched_in_its_own_format(store, home, file_name):
    directory = home / "downloads"
    directory.mkdir()
    (directory / f"a-{file_name}").write_bytes(ENCODERS[file_name](NAME))
    (directory / f"b-{file_name}").write_bytes(ENCODERS[file_name]("Zoë Quillon"))
    assert execute_plan(store, plan(store, text=NAME))["unsearched"] == []
    assert [path.name for path in directory.iterdir()] == [f"b-{file_name}"]


def test_unreadable_download_is_named_and_not_deleted(store, home):
    (home / "downloads").mkdir()
    (path := home / "downloads/cut.xlsx").write_bytes(create_xlsx(NAME)[:-30])
    (reason,) = execute_plan(store, plan(store, text=NAME))["unsearched"]
    assert str(path) in reason
    assert path.exists()


@pytest.mark.parametrize("query", [{"text": NAME}, {"site": "shop.test"}])
def test_download_directory_is_deleted_under_home_and_named_elsewhere(store, home, tmp_path, create_episode, query):
    inside = home / "bills/a.csv"
    inside.parent.mkdir()
    outside = tmp_path / "a.csv"
    for path in (inside, outside):
        path.write_text(NAME)
    store.save(create_episode("a", downloads=(str(inside), str(outside))))
    assert execute_plan(store, plan(store, **query))["outside"] == [str(outside)]
    assert (inside.exists(), outside.exists()) == (False, True)


def test_episode_cannot_name_the_stores_own_files_as_downloads(store, home, create_episode):
    store.save(create_episode("retained", "Jam"))
    store.save(create_episode("a", downloads=tuple(map(str, (home, home / "episodes.db", home / "images")))))
    assert execute_plan(store, plan(store, ["a"]))["files"] == 0
    assert list(find_problems(store)) == []


@pytest.mark.parametrize("query", [{"text": NAME}, {"site": "bank.test"}])
def test_training_store_and_export_under_home_are_deleted(store, home, create_episode, query):
    store.save(create_episode("own", NAME, "https://bank.test/"))
    export_store(store, home / "backup.zip")
    with Store(home / "training") as training:
        training.save(create_episode("match", NAME, "https://bank.test/"))
        training.save(create_episode("other"))
    result = execute_plan(store, plan(store, **query))
    assert result["nested"] == {str(home / "training"): 1}
    assert filter_forgotten_ids(["match", "other"]) == {"match"}
    assert not [path for path in home.rglob("*") if path.is_file() and b"Quill" in path.read_bytes()]
    assert not (home / "backup.zip").exists()
    lift_blocks(store, result["block"])
    with Store(home / "training") as training:
        assert [header.id for header in training.headers()] == ["other"]
        assert training.tables.blocks.summarize_requests() == []


def test_evaluation_is_cleaned_under_home_and_named_elsewhere(
    home, tmp_path, site, write_task_file, create_scripted_policy
):
    matching = {"id": "match", "task": f"Find {NAME}", "url": site.add_page(NAME), "answer": NAME}
    other = {"id": "other", "task": "Look", "url": site.add_page("Tea", "/tea"), "answer": "7"}
    agent = Agent(create_scripted_policy(("answer", None, "7")), "none")
    evaluate(write_task_file(matching, other), home / "runs/a", agent, memories=["none", "replay"])
    evaluate(write_task_file(matching), tmp_path / "elsewhere", agent)
    evaluate(write_task_file(other), tmp_path / "unrelated", agent)
    export(tmp_path / "elsewhere", tmp_path / "layout")
    with Store() as store:
        result = execute_plan(store, plan(store, text=NAME))
    assert result["outside"] == [str(tmp_path / "elsewhere"), str(tmp_path / "layout")]
    assert not [path for path in home.rglob("*") if path.is_file() and b"Quill" in path.read_bytes()]
    assert list(read_results(home / "runs/a/none")) == ["other"]
    assert list(read_results(tmp_path / "elsewhere")) == ["match"]


def test_site_shown_in_a_frame_is_forgotten_and_blocked(store, site, create_scripted_policy):
    site.add_page("Balance 4419", "/balance")
    url = site.add_page(f"Portal <iframe src='{site.other_origin}/balance'></iframe>")
    agent = Agent(create_scripted_policy(("answer", None, "done")), "none")
    episode = agent.run("Look", url)
    assert "Balance" in store.load(episode.id).final.text
    assert execute_plan(store, plan(store, site="localhost"))["removed"] == [episode.id]
    assert "Balance" not in repr(store.load(agent.run("Look", url).id))
