import numpy as np
import pytest
from helpers import write_raster

from croplens.core.errors import LabelError
from croplens.labels.dataset import read_examples

HEADER = "image_path,xmin,ymin,xmax,ymax,label\n"


@pytest.fixture
def read(tmp_path):
    write_raster(tmp_path / "a.tif", np.full((60, 2000, 3), 90, np.uint8))

    def read(text, encoding="utf-8"):
        (tmp_path / "boxes.csv").write_bytes(text.encode(encoding))
        return read_examples(tmp_path)[0]

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.tif,10.5,20,1030,40,Café\n",
        "\ufeff" + HEADER.replace("\n", "\r\n") + "a.tif,10.5,20,1030,40,Café\r\n",
        "image_path;xmin;ymin;xmax;ymax;label\na.tif;10,5;20;1.030;40;Café\n;;;;;\n",
        "Image Path\tXMin\tYMin\tXMax\tYMax\tLabel\nA.TIF\t10.5\t20\t1 030\t40\t Café \n",
        "sep=,\nMy orchard, 2026\n\n" + HEADER + '\na.tif,"10.5",20,"1,030",40,Café,,\n\n',
        "label,ymax,xmax,ymin,xmin,notes,filename\nCafé,40,1030,20,10.5,,photos\\a.tif",
    ],
)
def test_a_table_from_a_spreadsheet_equals_the_clean_one(read, text):
    example = read(text)
    assert example.boxes.tolist() == [[10.5, 20, 1030, 40]]
    assert example.labels.tolist() == ["Café"]


@pytest.mark.parametrize("row", ["a.tif,0,0,0,0,Tree", "a.tif,,,,,"])
def test_a_row_without_a_box_marks_an_empty_image(read, row):
    assert read(HEADER + row).count == 0


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('a.tif,10,20,"1,030",40,a', "line 2: 1,030 could hold a decimal comma"),
        ("a.tif,10,5,20,30,40,a", "line 2: has 7 values for 6 columns"),
        ("a.tif,ten,20,30,40,a", "line 2: 'ten' is not a number"),
        ("a.tif,10,20,10,40,a", "line 2: the box .* has no area"),
        (",10,20,30,40,a", "line 2: names no image"),
    ],
)
def test_a_doubtful_row_is_named(read, row, message):
    with pytest.raises(LabelError, match=message):
        read(HEADER + row)


def test_another_encoding_is_named(read):
    with pytest.raises(LabelError, match="save it as UTF-8"):
        read(HEADER + "a.tif,10,20,30,40,Café", "cp1252")
