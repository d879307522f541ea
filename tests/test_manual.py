"""The guides' commands, run as they are printed, and the columns that they give."""

import re
import shlex
from pathlib import Path

import pytest
import samples
from helpers import run

import croplens
from croplens.jobs import evaluation, predict
from croplens.training import ground

ROOT = Path(__file__).parents[1]
JOBS = (
    "trees", "inventory", "leaves", "crops", "heads", "cards", "spray", "prescriptions",
    "labelling",
)  # fmt: skip
# A block that needs a server has a comment before it, which names the test that starts one.
BLOCK = re.compile(r"(?:<!-- see (\S+) -->\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SECTIONS = {
    "Tree count": ["Trees"],
    "Orchard inventory": ["Trees", "Inventory"],
    "Gaps": ["Gaps and lost trees"],
    "Lost trees": ["Gaps and lost trees"],
    "Leaf diagnosis": ["Leaves"],
    "Crop map": ["Crops"],
    "Heads": ["Heads"],
    "Heads to harvest": ["Heads"],
    "Stitched photos": ["Stitching"],
    "Spray cards": ["Cards"],
    "Stains": ["Stains"],
    "Spray check": ["Spray"],
    "Prescription": ["Prescriptions"],
    "Proposed labels": ["Proposed labels"],
}


def page(name):
    return (ROOT / f"docs/{name}.md").read_text("utf-8")


def documented(*titles):
    """The names in the first cell of each table row, in those sections of the page of columns."""
    sections = dict(part.split("\n", 1) for part in page("columns").split("\n## ")[1:])
    text = "".join(sections[title] for title in titles)
    return set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| (`[^|]*)\|", text))))


def run_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line, comments=True)
        trains = words[0] in ("trees", "heads") and "--examples" in words
        assert (program, run(*words, *["--steps", "3"] * trains)) == ("croplens", 0), line


@pytest.fixture(scope="module", params=[*JOBS, "outputs"])
def followed(request, tmp_path_factory):
    """The guide's name, and the columns of each kind of result that following it gave."""
    columns, begin = {}, croplens.Result.__init__

    def noting(result, findings):
        columns.setdefault(findings.title, set()).update(findings.rows.schema.names)
        begin(result, findings)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp(request.param))
        getattr(samples, request.param)()
        patch.setattr(ground, "_MOST_VIEWS", 2)
        patch.setattr(croplens.Result, "__init__", noting)
        for covered_by, language, text in BLOCK.findall(page(request.param)):
            if covered_by:
                continue
            if language == "sh":
                run_commands(text)
            elif language == "python":
                exec(compile(text, f"docs/{request.param}.md", "exec"), {})
            else:
                assert language == "csv", text
    return request.param, columns


def test_a_guide_runs_and_every_column_that_it_gives_is_explained(followed):
    guide, columns = followed
    assert columns, f"{guide} ran nothing"
    for title, names in columns.items():
        assert names - documented("In every job", *SECTIONS[title]) == set(), title


@pytest.mark.parametrize("guide", ["outputs", "scale"])
def test_a_block_that_is_not_run_here_names_a_test(guide):
    named = [covered_by for covered_by, _, _ in BLOCK.findall(page(guide)) if covered_by]
    assert named
    assert all((ROOT / file).is_file() for file in named)


def test_the_columns_of_predict_and_eval_are_explained():
    given = {*predict._NAMES, *predict._AREAS, *evaluation._NAME_COLUMNS, *evaluation._BOX_COLUMNS}
    assert {*given, *evaluation.mask_scores.FIGURES} <= documented("Predict and eval")


@pytest.mark.parametrize("guide", JOBS)
def test_a_guide_has_a_small_picture_that_is_called_synthetic(guide):
    caption = re.search(rf"!\[.+\]\(images/{guide}\.jpg\)\n\n\*(.+)\*", page(guide))[1]
    assert "synthetic" in caption.lower()
    assert (ROOT / f"docs/images/{guide}.jpg").stat().st_size < 120_000


def test_each_link_leads_to_a_page_and_a_heading():
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", path.read_text("utf-8")):
            target = path.parent / file if file else path
            assert target.exists(), f"{path.name}: {file}"
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
                anchors = {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}
                assert anchor in anchors, f"{path.name}: {file}#{anchor}"
