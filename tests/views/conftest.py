import chromium
import pytest

from cudadbg import Report


@pytest.fixture(scope="module")
def browser():
    with chromium.browser() as launched:
        yield launched


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a record's page, and checks afterwards that it requested nothing else and no script failed."""
    pages, trouble = [], []

    def open_page(record, width=1200, **options):
        path = tmp_path / "hang.html"
        Report(record).save(path)
        page = browser.new_page(viewport={"width": width, "height": 1200}, **options)
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.on("pageerror", trouble.append)
        page.on("console", trouble.append)
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []
