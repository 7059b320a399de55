import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

import hcrf
from hcrf.demonstrating.synthetic import crawl

SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), set(), []
        self.feed(content)
        self.text = re.sub(r"\s+", " ", " ".join(self.pieces))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.pieces.append(data)


pytestmark = pytest.mark.usefixtures("tracked")


def report(rows, model, **options):
    hcrf.evaluate(rows, model, report="report.html", **options)
    return Page(Path("report.html").read_text())


def test_users_text_stays_text(model):
    fields = [{"text": "76°F", "label": SCRIPT}, {"text": f"a\0{SCRIPT}", "label": "温度 (%)"}]
    page = report([{"source": f'"><img src=x>{SCRIPT}', "fields": fields}], model.origin)
    assert not page.tags & {"script", "img", "link"} and not page.attributes & {"src", "href"}
    assert f"gold: {SCRIPT}" in page.text and "温度 (%)" in page.text and r"\x00" in page.text
    assert {"svg", "circle", "table"} <= page.tags


def test_mistakes_are_shown_as_they_were_predicted(model):
    rows = crawl(rows=60)["alpha"]
    for row in rows:  # Only the rest of its column can tell what the last of these is.
        row["fields"] = [field for field in row["fields"] if field["label"] == "Humidity"]
    rows[-1]["fields"] = [{"text": "71 F%", "label": "Sky"}]
    for independent in (False, True):
        result = hcrf.evaluate(rows, model.origin, independent=independent, report="report.html")
        labelled = hcrf.load(model.origin).label(
            [[field["text"] for field in row["fields"]] for row in rows], one_source=not independent
        )
        field, text = labelled[-1]["fields"][0], Page(Path("report.html").read_text()).text
        assert result.confusions[0].predicted == field["label"]
        tokens = field["spans"][0]
        assert f"{field['label']} {field['confidence']:.2f} gold: Sky 71 {tokens['label']}" in text


def test_wrong_boundaries_and_tokens_are_shown(segmenter):
    cut, token = crawl(rows=2)["alpha"]
    cut["fields"] = [{"text": "76°F 50%", "label": "TempF"}]
    token["fields"][0]["spans"][0]["label"] = "Hour"
    del token["fields"][1]["spans"][1]
    text = report([cut, token], segmenter.origin).text
    assert "TempF cut at other boundaries" in text and "gold TempF 76°F 50%" in text
    assert "Token Hour labelled ZipValue once" in text
    assert "Token outside any span labelled State" in text


def test_the_report_cannot_replace_other_files(run, sites, model):
    run("evaluate", sites["echo"], "--model", model.origin, "--report", model.origin, code=2)
    run("evaluate", sites["echo"], "--model", model.origin, "--report", "new/report.html")
    assert "Confusion matrix" in Path("new/report.html").read_text()


@pytest.mark.parametrize(("shared", "asked"), [(False, False), (True, False), (True, True)])
def test_rows_go_to_a_shared_server_only_if_asked(model, client, monkeypatch, shared, asked):
    monkeypatch.setattr("hcrf.tracking.Run.shared", shared)
    rows = [{"fields": [{"text": "Confidential", "label": "Name"}]}]
    run_id = hcrf.evaluate(rows, model, report="report.html", log_examples=asked).run_id
    assert "Confidential" in Path("report.html").read_text()
    Path("logged").mkdir()
    client.download_artifacts(run_id, "", "logged")
    assert Path("logged/report.html").exists()
    logged = [file.read_bytes() for file in Path("logged").rglob("*") if file.is_file()]
    logged.append(str(client.get_run(run_id).to_dictionary()).encode())
    assert any(b"Confidential" in content for content in logged) == (asked or not shared)


def test_token_mistakes_show_beside_a_wrong_field_and_the_worst_label_comes_first(model):
    rows = crawl(rows=5)["alpha"]
    rows[0]["fields"][0]["spans"][0]["label"] = "Hour"
    rows[0]["fields"][-1]["label"] = "Zzz"
    text = report(rows, model).text
    assert "Token Hour labelled ZipValue once" in text
    assert "By field label label gold precision recall F1 Zzz" in text


def test_the_confusion_matrix_counts_every_mistake(segmenter):
    rows = crawl(rows=3)["alpha"]
    rows[0]["fields"] = [{"text": "76°F 50%", "label": "TempF"}]
    result = hcrf.evaluate(rows, segmenter)
    labels, counts = result.confusion_matrix()
    assert labels == [*result.field_labels, "(other boundaries)"]
    assert counts[labels.index("TempF"), -1] == 1
    assert counts.sum(axis=1)[:-1].tolist() == [s.gold for s in result.field_labels.values()]
    assert counts.sum(axis=0)[:-1].tolist() == [s.predicted for s in result.field_labels.values()]
