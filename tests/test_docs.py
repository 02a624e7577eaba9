import re
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")
def test_the_code_on_each_page_runs(page):
    if page == "README.md":
        warnings.simplefilter("error", UserWarning)
    exec("\n".join(PAGES[page]), {})
