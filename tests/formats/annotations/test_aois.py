import json

import pytest

from gazelab.core.errors import InputError
from gazelab.formats.annotations.aois import read_aois

FACE = ("face", "rectangle", [10.5, 110.5], [20, 70])
TRIANGLE = ("tail", "polygon", [0, 10.5, 5], [0, 0, 8])


@pytest.fixture
def read(tmp_path):
    def read(text, name="aois.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return read_aois(tmp_path / name)

    return read


def outlines(table):
    return table.select("name", "shape", "x", "y").rows()


@pytest.mark.parametrize(
    "text",
    [
        "name,left,top,right,bottom\nface,10.5,20,110.5,70\n",
        "AOI list\n\nAOI;X;Y;Width;Height\n;;;;\nface;10,5;20;100;50\n",
        "Label\tx_min\tx_max\ty_min\ty_max\tShape\nface\t110.5\t10.5\t20\t70\tRECT\n",
        "name,center_x,center_y,w,h\r\nface,60.5,45,100,50\r\n",
        "word,name,x (px),y (px),width (px),height (px)\nother,face,10.5,20,100,50\n",
    ],
)
def test_a_rectangle_as_people_type_it(read, text):
    assert outlines(read(text)) == [FACE]


@pytest.mark.parametrize(
    "text",
    [
        'name,points\ntail,"0,0 10.5,0 5,8"\n',
        'name,points\ntail,"[(0, 0), (10.5, 0), (5, 8)]"\n',
        "name,points\ntail,0 0; 10.5 0; 5 8\n",
        "name;x;y\ntail;0;0\ntail;10,5;0\ntail;5;8\n",
    ],
)
def test_a_polygon_as_people_type_it(read, text):
    assert outlines(read(text)) == [TRIANGLE]


def test_a_row_of_sums_is_no_area_but_an_area_may_be_called_total(read):
    rows = "name,x,y,r\na,1,2,3\nb,4,5,6\n"
    assert read(f"{rows}Total,5,7,9\n")["name"].to_list() == ["a", "b"]
    assert read(f"{rows}Total,5,7,2\n")["name"].to_list() == ["a", "b", "Total"]


def test_circles_times_and_places(read):
    table = read(
        "name,x,y,radius,time_ms,stimulus,trial\nK\u00e4se,50,60,10,250,a.png,01\n",
        encoding="utf-16",
    )
    assert table.row(0) == (
        "K\u00e4se",
        "ellipse",
        [40, 60],
        [50, 70],
        "a.png",
        "01",
        None,
        0.25,
        *[None] * 4,
    )


def test_a_folder_of_eyelink_and_labelme_files(read, tmp_path):
    read(
        "# x\nRECTANGLE\t1\t10.5\t20\t110.5\t70\tface\nFREEHAND 2 0,0 10.5,0 5,8 tail\n", "one.ias"
    )
    ball = {"label": "ball", "shape_type": "circle", "points": [[50, 50], [53, 54]]}
    read(json.dumps({"shapes": [ball]}), "two.json")
    table = read_aois(tmp_path)
    assert outlines(table) == [FACE, TRIANGLE, ("ball", "ellipse", [45, 55], [45, 55])]
    assert table.select("stimulus", "order").rows() == [("one", 1), ("one", 2), ("two", None)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "left,top,right,bottom\n1,2,3,4\n", "no header"),
        ("a.csv", "name,left,top,right,bottom\n", "lists no areas"),
        ("a.csv", "name,left,top,right,bottom\na,1,2,3,4\nb,1,2,,4\n", "line 3.*incomplete"),
        ("a.csv", "name,left,top,right,bottom\na,1,2,wide,4\n", "line 2.*'wide' in column 'right'"),
        ("a.csv", "name,left,top,right,bottom\n,1,2,3,4\n", "line 2.*no name"),
        ("a.csv", "name,x,y,width,height\na,1,2,0,4\n", "line 2.*size is 0"),
        ("a.csv", "name,x,y\na,1,2\n", "line 2.*corners"),
        ("a.csv", "name,shape,x,y,r\na,star,1,2,3\n", "'star' is no shape"),
        ("a.csv", "name,x,y,r,onset,offset\na,1,2,3,5,4\n", "ends before"),
        ("a.csv", 'name,points\na,"1,5 2,5; 3,5 4,5; 9,5 1,5"\n', "decimal points"),
        ("a.csv", 'name,points\na,"1,2 3,4 5"\n', "cannot read the points"),
        ("a.ias", "RECTANGLE 1 2 3 word\n", "line 1"),
        ("a.ias", "0 -500 RECTANGLE 1 0 0 9 9 a\n", "dynamic"),
        ("a.json", "[1, 2]", "not a LabelMe"),
        pytest.param("a.json", "[" * 100_000, "not a LabelMe", id="nested"),
    ],
)
def test_a_bad_file_is_named_with_its_place_and_cause(read, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(text, name)
