"""The DuckDB file: its version, and sharing it with other programs."""

import duckdb
import pytest

from .harness.project import finish


@pytest.fixture(autouse=True)
def one_file(duck):
    duck.write("t.csv", "id,v\n" + "".join(f"{n},text {n}\n" for n in range(200_000)))
    duck.files("t.csv")


def version(project):
    return project.json("debug")["connections"][0]["storage_version"]


def choose(project, storage_version):
    path = project.folder / "sqlload.toml"
    path.write_text(path.read_text().replace("database =", f'storage_version = "{storage_version}"\ndatabase ='))


def test_duckdb_1_5_opens_the_file_and_it_is_never_upgraded(duck):
    duck.load()
    choose(duck, "latest")
    duck.load()
    assert duckdb.__version__.startswith("1.5.")
    assert duck.count("DISTINCT v") == 200_000
    assert version(duck).startswith("v1.0.0")


def test_storage_version_chooses_a_new_files_format(duck):
    choose(duck, "v1.4.0")
    duck.load()
    assert version(duck).startswith("v1.4.0")


@pytest.mark.parametrize("command", ["plan", "load", "debug"])
def test_every_command_waits_for_another_program(duck, command):
    with duck.destination.connect():
        assert "close the other program" in duck.run(command, "--lock-timeout", "200ms", exit=75).stderr
        waiting = duck.start(command)
    finish(waiting)


def test_a_file_that_is_not_a_database_is_left_alone(duck):
    duck.destination.path.write_text("id\n1\n")
    assert "warehouse.duckdb" in duck.failure()["message"]
    assert duck.destination.path.read_text() == "id\n1\n"


def test_two_targets_in_one_file_lose_no_rows(duck):
    duck.files(
        "t.csv",
        'destination = "warehouse"',
        '[sources.u]\nkind = "files"\npath = "t.csv"\ndescription = "U."\ndestination = "again"',
        '[connections.again]\nkind = "duckdb"\ndatabase = "./warehouse.duckdb"\n[targets.again]\nconnection = "again"',
    )
    duck.run("load")
    assert duck.count() == duck.count(table="u") == 200_000
