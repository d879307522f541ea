import pytest
from drawn import pattern, save

from croplens.core.errors import LabelError
from croplens.labels.photos import read_photos


@pytest.fixture
def folder(tmp_path):
    for name in ("rouillé/a.JPG", "rouillé/field/b.png", "健康/a.JPG"):
        save(tmp_path / name, pattern("dots", 0))
    return tmp_path


def test_folders_name_the_classes(folder):
    found = [(photo.label, photo.look) for photo in read_photos(folder)]
    assert found == [("rouillé", ""), ("rouillé", "field"), ("健康", "")]
    assert [photo.label for photo in read_photos(folder / "健康")] == ["健康"]


def test_a_table_from_a_spreadsheet_names_them_too(folder):
    text = "\ufeffScouting\r\n\r\nFile;Class;Group\r\n健康\\a.JPG;ok;7\r\nb.png;rust;\r\n;;\r\n"
    (folder / "labels.csv").write_bytes(text.encode())
    found = [(p.path.relative_to(folder).as_posix(), p.label, p.group) for p in read_photos(folder)]
    assert found == [("健康/a.JPG", "ok", "7"), ("rouillé/field/b.png", "rust", "")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.JPG,x", "line 2: a.JPG could be"),
        ("b.png,", "line 2: needs both"),
        ("b.png,x\nb.png,y", "line 3: b.png is already labelled x"),
    ],
)
def test_a_doubtful_row_is_named(folder, rows, message):
    (folder / "labels.csv").write_text(f"image,label\n{rows}")
    with pytest.raises(LabelError, match=message):
        read_photos(folder)


def test_a_photo_outside_the_class_folders_is_named(folder):
    save(folder / "stray.jpg", pattern("dots", 0))
    with pytest.raises(LabelError, match=r"stray\.jpg: is in no class folder"):
        read_photos(folder)
