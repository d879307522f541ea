import pytest

from croplens.core.errors import OutputError
from croplens.core.files import files_under, replacing


@pytest.mark.parametrize(
    ("trouble", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), OutputError)],
)
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, trouble, raised):
    path = tmp_path / "trees.csv"
    path.write_text("earlier")
    with pytest.raises(raised), replacing(path) as draft:
        draft.write_text("half")
        assert path.read_text() == "earlier"
        raise trouble
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_clutter_is_left_out(tmp_path):
    for name in ("a.JPG", "sub/b.jpg", "._a.jpg", "Thumbs.db", "__MACOSX/c.jpg", ".cache/d.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert files_under(tmp_path, {".jpg"}) == [tmp_path / "a.JPG", tmp_path / "sub/b.jpg"]
