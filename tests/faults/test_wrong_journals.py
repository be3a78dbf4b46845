import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import runner
from runner import InputError, IntegrityError
from tests.support import Lab
from tests.support.forgery import forged, unguarded


@pytest.mark.parametrize("fault", ["missing", "foreign", "short"])
def test_no_writer_takes_a_journal_that_is_missing_foreign_or_short(lab, server, tmp_path, fault):
    lab.study(server).run(limit=2)
    earlier = lab.journal.read_bytes()
    lab.collect(limit=2)
    other = Lab(tmp_path / "other").study(server)
    other.run(limit=4)
    lab.journal.unlink()
    if fault != "missing":
        lab.journal.write_bytes(earlier if fault == "short" else other.journal.read_bytes())
    sent, registry = len(server.requests), lab.root / "protocols/frozen/study/journals.json"
    recorded = registry.read_bytes()

    with pytest.raises(InputError, match=f"is {fault}.*--replicate"):
        lab.collect()
    with pytest.raises(InputError, match=f"is {fault}"):
        lab.edit(stop={"budget_usd": 200}).amend(reason="More.")
    with pytest.raises(InputError, match=f"is {fault}"):
        lab.account()
    assert f"is {fault}" in lab.verify().problems[0]
    assert (len(server.requests), registry.read_bytes()) == (sent, recorded)


def test_an_edited_checkpoint_does_not_refill_the_budget(lab, server):
    lab.study(server).run(limit=2)
    with unguarded(lab.journal) as connection:
        connection.execute(
            "UPDATE events SET body = json_set(body, '$.ledger.billed', 0) WHERE kind = 'checkpoint'"
        )
    with pytest.raises(IntegrityError, match="ledger or its counts edited"):
        lab.collect()
    assert len(server.requests) == 2


def test_no_journal_is_begun_from_an_edited_earlier_version(lab, server):
    first = lab.root / lab.study(server).freeze().manifest
    lab.edit(stop={"budget_usd": 200}).amend(reason="More.")
    first.write_bytes(first.read_bytes().replace(b'"scoring":1', b'"scoring": 1'))
    lab.journal.unlink()
    for verb in (lab.freeze, lambda: lab.collect(replicate=True)):
        with pytest.raises(IntegrityError, match=r"1\.json is not the version that 2\.json amends"):
            verb()
    assert not server.requests and not lab.journal.exists()


def test_a_head_that_is_no_number_is_named(lab, server):
    lab.study(server).run(limit=1)
    (lab.root / "protocols/frozen/study/journals.json").write_text('[{"id": "a", "seq": 1e999, "head": "b"}]')
    with pytest.raises(IntegrityError, match=r"journals\.json is damaged"):
        lab.status()


def test_a_renamed_study_is_not_amended_into_one_that_fails_to_verify(lab, server):
    lab.study(server).freeze()
    (lab.root / "protocols/frozen/study").rename(lab.root / "protocols/frozen/other")
    lab.name = "other"
    with pytest.raises(InputError, match="was frozen as 'study'"):
        lab.edit(question="Another?").amend(reason="Clearer.")


def test_a_replication_is_begun_openly_and_the_earlier_journal_is_kept(lab, server):
    lab.study(server, 4).run(limit=1)
    lab.write("data/items.jsonl", [{"id": f"q{n}", "n": n} for n in range(5)])
    lab.amend(reason="One more item.")
    head = lab.collect().head
    status = lab.json("collect", "study", "--replicate")
    assert (status["earlier_journals"], status["version"], len(server.requests)) == (1, 2, 10)
    (earlier,) = lab.journal.parent.glob("study.*.sqlite")
    assert runner.verify(earlier, head=head).problems == []

    lab.edit(stop={"budget_usd": 5}).amend(reason="Less.")
    found = lab.verify()
    assert found.ok and "1 earlier journal" in found.notes[0]

    shutil.copy(lab.journal, later := lab.root / "later.sqlite")
    shutil.copy(earlier, lab.journal)
    assert "is foreign" in lab.verify().problems[0]
    shutil.copy(later, lab.journal)
    registry = lab.root / "protocols/frozen/study/journals.json"
    registry.write_text(json.dumps(json.loads(registry.read_text())[1:]))
    assert "counts 1" in lab.verify().problems[0]


def newer_file(lab):
    with closing(sqlite3.connect(lab.journal)) as connection:
        connection.execute("PRAGMA user_version=2")


def newer_events(lab):
    with forged(lab.journal) as events:
        events[0]["body"]["format"] = 2


def newer_manifest(lab, old=b'"format":1', new=b'"format":2'):
    manifest = lab.root / "protocols/frozen/study/1.json"
    manifest.write_bytes(manifest.read_bytes().replace(old, new))


def newer_rules(lab):
    newer_manifest(lab, b'"scoring":1', b'"scoring":2')


@pytest.mark.parametrize("make_newer", [newer_file, newer_events, newer_manifest, newer_rules])
def test_a_newer_format_is_refused_by_every_verb(lab, server, make_newer):
    lab.study(server).run(limit=1)
    make_newer(lab)
    for verb in (lab.collect, lab.status, lab.account, lab.verify, lab.report, lab.freeze):
        with pytest.raises(InputError, match="newer format"):
            verb()
    assert len(server.requests) == 1
