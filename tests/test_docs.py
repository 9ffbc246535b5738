"""The examples in the README and the docs run."""

import re
from urllib.parse import quote

import pytest

from .harness.project import ROOT
from .harness.servers import PASSWORD

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    ("page", "place"),
    [pytest.param(page, n, id=f"{page.name}-{n}") for page in PAGES for n in range(len(blocks(page, "toml")))],
)
def test_each_config_loads(duck, source, page, place):
    source.execute("""
        CREATE TABLE orders (id int PRIMARY KEY, total numeric(12,2), email text, updated_at timestamptz);
        INSERT INTO orders VALUES (1, 19.99, 'a@example.com', '2025-03-01')""")
    duck.write("data/prices/1.csv", "day;price\n01.03.2025;1,50\n02.03.2025;NA\n")
    example = blocks(page, "toml")[place]
    # A fragment adds to the README's project.
    base = "" if "[connections." in example else blocks(PAGES[0], "toml")[0]
    duck.write("sqlload.toml", base + example)
    url = f"postgresql://postgres:{quote(PASSWORD, safe='')}@127.0.0.1:{source.port}/{source.name}"
    tables = duck.json("load", APP_DATABASE_URL=url)["tables"]
    assert tables and all(table["rows"] for table in tables)


def test_the_readmes_plan_is_real_output():
    assert blocks(PAGES[0], "text") == [(ROOT / "golden/changes/plan.txt").read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
