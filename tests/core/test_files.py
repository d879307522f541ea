from pathlib import Path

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


def test_a_shapefile_with_a_part_open_on_windows_is_left_whole(tmp_path, monkeypatch):
    def as_windows(source, target, replace=Path.replace):
        if target.suffix == ".shp":
            raise PermissionError(13, "in use")
        return replace(source, target)

    parts = [tmp_path / f"a{suffix}" for suffix in (".shp", ".dbf", ".prj")]
    for part in parts:
        part.write_text("earlier")
    monkeypatch.setattr(Path, "replace", as_windows)
    with pytest.raises(OutputError, match="in use"), replacing(parts[0], [".prj"]) as draft:
        draft.write_text("new")
        draft.with_suffix(".dbf").write_text("new")
    assert [part.read_text() for part in parts] == ["earlier"] * 3
