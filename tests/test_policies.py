"""`[[policies]]`, with the example Rego policies under the real conftest."""

import json
import sys

import pytest

from .harness.project import ROOT
from .harness.servers import program


def policy(*command):
    return f'[[policies]]\nname = "house rules"\ncommand = {json.dumps(command)}'


@pytest.fixture
def examples():
    return policy(program("conftest"), "test", "--policy", str(ROOT / "docs/policies"), "-")


def test_an_unmasked_email_stops_every_command(project, source, examples):
    source.execute("""CREATE TABLE t AS SELECT 'a' AS "contactEmail", true AS email_verified""")
    project.table(examples)
    error = project.refusal()
    assert error["code"] == "policy_failed" and "raw.t: contact_email is not masked" in error["message"]
    assert "\x1b" not in error["message"]
    for command in ["apply", "load"]:
        assert "contact_email is not masked" in project.run(command, exit=1).stderr
    assert project.destination.query("SELECT 1 FROM information_schema.schemata WHERE schema_name = 'raw'") == []
    project.table('mask = { contact_email = "hash" }', examples)
    assert project.load()["rows"] == 1


def test_a_rebuild_needs_consent_in_the_config(duck, source, examples):
    source.execute("CREATE TABLE t AS SELECT 1 AS id")
    duck.table(examples)
    duck.load()
    source.execute("ALTER TABLE t ALTER id TYPE text")
    assert "id changes from int32 to text" in duck.refusal("--allow-type-change-rebuild")["message"]
    duck.table('allow_rebuild = { id = "text" }', examples)
    duck.load()
    assert duck.column("id") == ["1"]


def test_a_column_that_a_load_finds_is_checked_before_any_ddl(project, examples):
    project.write("t.ndjson", '{"id":1}\n' * 60_000 + '{"id":2,"email":"a"}\n')
    project.files("t.ndjson", examples)
    project.run("apply")
    error = project.failure()
    assert error["code"] == "policy_failed" and "email is not masked" in error["message"]
    assert list(project.types()) == ["id"] and project.count() == 0


def test_a_saved_plan_meets_the_policies_of_the_day(duck, examples):
    duck.write("t.csv", "email\na\n")
    duck.files("t.csv")
    duck.run("plan", "--out", "plan.json")
    duck.files("t.csv", examples)
    assert duck.json("load", "--plan", "plan.json", exit=1)["error"]["code"] == "policy_failed"
    duck.run("plan", "--out", "plan.json", exit=1)
    duck.files("t.csv")
    assert duck.json("load", "--plan", "plan.json", exit=1)["error"]["code"] == "policy_failed"
    assert not duck.destination.path.exists()


def test_a_command_gets_the_plan_and_its_arguments_with_no_shell(duck):
    duck.write("t.csv", "id\n1\n")
    duck.write("keep.py", "import sys; open(sys.argv[1], 'w').write(sys.stdin.read()); print('noise')")
    duck.files("t.csv", policy(sys.executable, "keep.py", "$HOME; a b"))
    assert duck.plan() == json.loads((duck.folder / "$HOME; a b").read_text())


def test_a_command_need_not_read_a_long_plan(duck):
    duck.write("t.csv", ",".join(f"c{n}" for n in range(900)) + "\n" + ",".join(["1"] * 900) + "\n")
    duck.files("t.csv", policy("true"), policy("cat"))
    duck.run("plan")


@pytest.mark.parametrize(("command", "told"), [('["./gone"]', "cannot run"), ('"true"', "a list"), ("[]", "a list")])
def test_a_policy_that_cannot_run_is_no_pass(duck, command, told):
    duck.write("t.csv", "id\n1\n")
    duck.files("t.csv", f'[[policies]]\nname = "p"\ncommand = {command}')
    assert told in duck.json("load", exit=1)["error"]["message"]
