from pathlib import Path

import pytest

from commands import toy, write
from reports import DIAGNOSIS, NUMPY, conversion, run, saved, search, with_diagnosis

pytestmark = pytest.mark.slow

PAGE_FITS = "document.documentElement.scrollWidth <= innerWidth"
BACKGROUND = "getComputedStyle(document.body).backgroundColor"
OPEN_ALL = "document.querySelectorAll('details').forEach(one => one.open = true), 0"
RECORDS = {
    "passed": lambda: run(conversion()),
    "failed": lambda: with_diagnosis(run(conversion(error=1))),
    "optimize": lambda: run(search()),
}


def test_the_browser_notices_errors_and_requests(browser):
    said, requests = browser.open(write("bad.html", "<img src=lost.png><script>x(</script>"))
    assert said and requests == [Path("lost.png").absolute().as_uri()]


@pytest.mark.parametrize("kind", RECORDS)
def test_it_opens_with_no_error_and_no_request_and_fits_a_narrow_screen(browser, kind):
    file = saved(RECORDS[kind]())
    backgrounds = set()
    for width, scheme in ((1000, "light"), (380, "dark")):
        assert browser.open(file, width, scheme) == ([], [])
        browser.evaluate(OPEN_ALL)
        assert browser.evaluate(PAGE_FITS)
        backgrounds.add(browser.evaluate(BACKGROUND))
    assert len(backgrounds) == 2


@pytest.mark.parametrize("name", ["<script>", "\"'><img src=x></title></svg></pre>{{ 7*7 }}"])
def test_a_tensors_name_stays_text(browser, name):
    model = ("np.model", {"inputs": {name: [None, 3]}, "y": f"vars()[{name!r}]"})
    check = ("validate", {"reference": "a", "candidate": "b"})
    stages = {"a": model, "b": ("np.convert", {"model": "a"}), "check": check}
    record = run({**toy({"model": "b"}, NUMPY, **stages), "name": name})
    first = {**DIAGNOSIS["first_divergence"], "layer": name}
    layers = [{"layer": name, "operation": name, "error": 1}]
    diagnosis = {**DIAGNOSIS, "first_divergence": first, "layers": layers, "reproducer": name}
    assert browser.open(saved(with_diagnosis(record, diagnosis))) == ([], [])
    assert browser.evaluate("document.querySelectorAll('script, img').length") == 0
    for section, shown in {"signature": name, "diagnosis": name, "published": repr(name)}.items():
        assert shown in browser.evaluate(f"document.getElementById('{section}').textContent")


def test_a_thousand_stages_make_a_page_of_a_few_screens(browser):
    record = run(toy(a=("toy.write", {})))
    record["stages"] = [
        {**record["stages"][0], "id": f"s{i}", "needs": [f"s{i // 3}", f"s{i // 2}"] * (i > 1)}
        for i in range(1000)
    ]
    assert browser.open(file := saved(record), 380) == ([], [])
    assert browser.evaluate("document.querySelectorAll('.dag a').length") == 1000
    assert browser.evaluate(PAGE_FITS) and browser.evaluate("document.body.scrollHeight") < 5000
    assert file.stat().st_size < 1.5e6
