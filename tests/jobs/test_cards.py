"""Synthetic cards with known droplets, as people scan and photograph them."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
import rendered
from helpers import run
from PIL import ExifTags, Image
from rendered import BLUE, GREEN, HUMID, YELLOW

import croplens
from croplens.jobs.cards.droplets import SPREADS, Droplets

SIZE = (40, 26)


def card(*arguments, **options):
    return rendered.card(*arguments, **{"size_mm": SIZE, "overlap": 0, **options})


@pytest.fixture(scope="module")
def plain():
    return card()


def measure(rgb, **options):
    table = croplens.measure_cards(rgb, **(options or {"dpi": 600})).table
    assert len(table) == 1
    return table.iloc[0]


def assert_true_to(row, truth, within=0.05):
    assert row.coverage_percent == pytest.approx(truth.coverage_percent, rel=within)
    assert row.stains_per_cm2 == pytest.approx(len(truth.droplets_um) / truth.area_cm2, rel=within)
    assert row.dv50_um == pytest.approx(truth.dv50_um, rel=within)
    assert row.deposit_ul_cm2 == pytest.approx(truth.deposit_ul_cm2, rel=2 * within)


@pytest.mark.parametrize(("coverage", "overlap"), [(2, 0), (19, 0), (15, 0.2), (8, 1), (19, 1)])
def test_known_droplets_are_counted_and_sized(coverage, overlap):
    truth = card(coverage, 190, overlap=overlap)
    row = measure(truth.rgb)
    assert_true_to(row, truth)
    assert row.area_cm2 == pytest.approx(truth.area_cm2, abs=1e-3)
    assert (row.hidden_stains > 0) == (overlap == 1)
    assert pd.isna(row["flags"])


@pytest.mark.parametrize(
    ("paper", "stain"),
    [(YELLOW, GREEN), (HUMID, BLUE), (HUMID, GREEN), ((225,) * 3, (80,) * 3), (YELLOW, (50,) * 3)],
)
def test_the_colours_of_paper_and_stains_do_not_matter(paper, stain):
    truth = card(paper=paper, stain=stain)
    assert_true_to(measure(truth.rgb), truth, 0.04)


def test_uneven_light_and_a_sharp_shadow_are_not_stains(plain):
    assert_true_to(measure(rendered.lit(plain.rgb, 0.6, shadow=0.55)), plain)


@pytest.mark.parametrize(
    "backdrop", [(255,) * 3, (15,) * 3, (130,) * 3, (190, 150, 105), (40, 70, 160)]
)
def test_cards_on_a_sheet_come_in_reading_order(backdrop):
    truths = [card(n, dpi=300, median_um=260, seed=n) for n in (3, 18, 0, 9)]
    scan = rendered.sheet([truth.rgb for truth in truths], gap_px=40, backdrop=backdrop)
    table = croplens.measure_cards(scan, dpi=300).table
    assert list(table.card) == [1, 2, 3, 4]
    assert list(table.coverage_percent) == pytest.approx([3, 18, 0, 9], rel=0.06)
    assert list(table.area_cm2) == pytest.approx([10.2] * 4, rel=0.04)


@pytest.mark.parametrize("backdrop", [255, 20])
def test_a_grey_sheet(plain, backdrop):
    scan = rendered.sheet([plain.rgb, card(0).rgb], backdrop=(backdrop,) * 3)
    table = croplens.measure_cards(cv2.cvtColor(scan, cv2.COLOR_RGB2GRAY), dpi=600).table
    assert_true_to(table.iloc[0], plain)
    assert list(table["flags"].fillna("")) == ["", "blank"]


def test_cards_a_millimetre_apart_are_two(plain):
    table = croplens.measure_cards(
        rendered.sheet([plain.rgb] * 2, gap_px=24, tilt=0), dpi=600
    ).table
    assert list(table.area_cm2) == pytest.approx([10.2] * 2, rel=0.02)


def test_a_card_in_the_scanners_corner(plain):
    scan = np.pad(plain.rgb, ((0, 500), (0, 300), (0, 0)), constant_values=252)
    assert_true_to(measure(scan), plain, 0.03)
    assert_true_to(measure(scan, card_size="26x40"), plain, 0.03)


@pytest.mark.parametrize(
    ("green", "paper", "stain", "corners"),
    [
        ((74, 122, 52), YELLOW, BLUE, [(300, 200), (1150, 330), (1080, 800), (220, 830)]),
        ((128, 165, 56), YELLOW, GREEN, [(700, 60), (1250, 620), (880, 960), (260, 420)]),
        ((60, 105, 55), HUMID, BLUE, [(1000, 80), (1060, 950), (420, 930), (480, 130)]),
    ],
)
def test_a_tilted_card_on_a_leaf_in_uneven_light(tmp_path, green, paper, stain, corners):
    truth = card(10, 220, paper=paper, stain=stain)
    photo = rendered.lit(
        rendered.laid(truth.rgb, rendered.foliage(1400, 1050, green), corners), 0.65, 0.7
    )
    Image.fromarray(photo).save(tmp_path / "photo.jpg", quality=90, dpi=(72, 72))
    assert_true_to(measure(tmp_path / "photo.jpg", card_size="40x26"), truth)


@pytest.mark.parametrize("green", [(74, 122, 52), (128, 165, 56)])
def test_a_picture_without_a_card_is_a_result_without_rows(green):
    blank_page = np.full((300, 200, 3), 255, np.uint8)
    result = croplens.measure_cards(
        [rendered.foliage(640, 480, green), blank_page], dpi=600, rate=15
    )
    assert (len(result.table), result.summary["cards"], result.failures) == (0, 0, [])
    assert result.summary["notes"][0] == "No card was found in array 0."


@pytest.mark.parametrize("ink", [(25, 25, 25), (30, 40, 150), (190, 30, 30), (110, 105, 90)])
@pytest.mark.parametrize("coverage", [0, 5])
def test_writing_and_staples_are_not_stains(ink, coverage):
    truth = card(coverage)
    marked = truth.rgb.copy()
    for line in (
        [(300, 400), (350, 250), (400, 400)],
        [(320, 345), (380, 345)],
        [(470, 250), (470, 400)],
    ):
        cv2.polylines(marked, [np.array(line)], False, ink, 8, cv2.LINE_AA)
    cv2.ellipse(marked, (600, 325), (45, 75), 0, 0, 360, ink, 8, cv2.LINE_AA)
    cv2.line(marked, (60, 80), (70, 360), (95, 95, 100), 13, cv2.LINE_AA)
    marked[:, -5:] = 30  # a sliver of the scanner's lid
    row = measure(marked)
    assert "writing" in row["flags"]
    assert row.coverage_percent == pytest.approx(truth.coverage_percent, abs=0.25 * bool(coverage))
    assert row.deposit_ul_cm2 == pytest.approx(truth.deposit_ul_cm2, rel=0.1)


def test_blank_and_soaked_cards():
    soaked, flooded = card(0, paper=BLUE).rgb, card(92, 400, overlap=1).rgb
    options = {"dpi": 600, "rate": 100}
    for pictures in (
        [card(0).rgb, soaked, flooded],
        rendered.sheet([card(0).rgb, soaked, flooded]),
    ):
        table = croplens.measure_cards(pictures, **options).table
        assert list(table.coverage_percent) == pytest.approx([0, 100, 92], abs=3)
        assert list(table.verdict) == ["missed", "sprayed", "sprayed"]
        assert [flags.split(";")[0] for flags in table["flags"]] == ["blank", "soaked", "soaked"]
        assert (table.stains[0], table.deposit_ul_cm2[0]) == (0, 0)
        assert table.dv50_um.isna().all()


def test_a_drip_is_covered_but_is_no_droplet(plain):
    dripped = cv2.circle(plain.rgb.copy(), (400, 300), 150, BLUE, -1)
    row = measure(dripped, dpi=600, rate=500)
    assert row.coverage_percent == pytest.approx(19.2, abs=0.5)
    assert row.deposit_ul_cm2 == pytest.approx(plain.deposit_ul_cm2, rel=0.1)
    assert (row.verdict, row["flags"]) == (
        "borderline",
        "blots are left out of the droplet figures",
    )


def test_crowded_and_coarse_cards_are_flagged():
    assert "over 20 % coverage" in measure(card(30, overlap=1).rgb)["flags"]
    fine = card(50, 100, overlap=1, size_mm=(26, 20))
    for picture in (fine.rgb, rendered.sheet([fine.rgb])):
        assert measure(picture).coverage_percent == pytest.approx(fine.coverage_percent, abs=3)
    assert "too coarse" in measure(card(dpi=200).rgb, dpi=200)["flags"]


@pytest.mark.parametrize(
    ("suffix", "dpi", "tags", "trusted"),
    [
        (".png", 600, {}, True),
        (".tif", 600, {}, True),
        (".jpg", 300, {"Make": "EPSON"}, True),
        (".png", 96, {}, False),
        (".jpg", 72, {}, False),
        (".jpg", 300, {"Make": "NIKON"}, False),
        (".jpg", 600, {"FocalLength": 4.3}, False),
    ],
)
def test_only_a_scanners_dpi_is_a_scale(plain, tmp_path, suffix, dpi, tags, trusted):
    exif, path = Image.Exif(), tmp_path / f"card{suffix}"
    for name, value in tags.items():
        (exif if name == "Make" else exif.get_ifd(ExifTags.IFD.Exif))[ExifTags.Base[name]] = value
    Image.fromarray(plain.rgb).save(path, dpi=(dpi, dpi), **({"exif": exif} if tags else {}))
    row = measure(path, rate=15)
    assert row.coverage_percent == pytest.approx(8, abs=0.4)
    if trusted:
        assert row.area_cm2 == pytest.approx(plain.area_cm2 * (600 / dpi) ** 2, rel=1e-3)
    else:
        assert row[["area_cm2", "stains", "dv50_um", "deposit_ul_cm2", "verdict"]].isna().all()


def test_part_of_a_card_does_not_take_the_whole_cards_size(plain):
    row = measure(plain.rgb[:, :600], card_size="40x26")
    assert pd.isna(row.area_cm2)
    assert "cut off" in row["flags"]


def test_the_verdict_follows_the_rate_and_all_spread_models(plain):
    row = measure(plain.rgb)
    low, high = row.lowest_deposit_ul_cm2, row.highest_deposit_ul_cm2
    assert pd.isna(row.verdict)
    assert measure(plain.rgb, dpi=600, rate=149 * low).verdict == "sprayed"
    assert measure(plain.rgb, dpi=600, rate=151 * high).verdict == "missed"
    other = measure(plain.rgb, dpi=600, threshold=(low + high) / 2, spread="depositscan")
    assert (other.verdict, other.spread_model, other.deposit_ul_cm2) == (
        "borderline",
        "depositscan",
        high,
    )
    assert 60 < row.stains_per_cm2 < 150
    assert measure(plain.rgb, dpi=600, product="fungicide").stain_verdict == "enough"
    assert (
        measure(plain.rgb, dpi=600, product="fungicide", min_stains=150).stain_verdict == "too few"
    )


def test_the_published_formulas():
    published = {"depositscan": [118, 510], "usda": [104, 451], "accupatt": [110, 395]}
    for name, spread in SPREADS.items():
        assert list(spread(np.array([200.0, 1000])).round()) == published[name]
        assert (np.diff(spread(np.arange(1.0, 20_000))) > 0).all()
    spectrum = Droplets(np.array([100.0, 200]), np.array([8, 1])).spectrum()
    assert list(spectrum.values()) == [100, 100, 180, 0.8, "very fine"]


def test_a_set_of_cards_on_the_command_line(tmp_path, capsys):
    (folder := tmp_path / "cards").mkdir()
    for name, coverage in (("left", 2), ("middle", 8), ("right", 5)):
        Image.fromarray(card(coverage).rgb).save(folder / f"{name}.png", dpi=(600, 600))
    (folder / "cut.jpg").write_bytes(b"\xff\xd8")
    places = tmp_path / "places.csv"
    places.write_text(
        "Pass 1\n\nImage;Position (m)\nRight.png;1,5\nleft;-1,5\ncards\\middle.png;0\n"
    )
    outputs = [
        part for name in ("a.csv", "a.html", "a.png", "a.xlsx") for part in ("-o", tmp_path / name)
    ]
    extras = ("--positions", places, "--stains", tmp_path / "stains.csv", "--json")
    assert run("cards", folder, "--rate", 15, *outputs, *extras) == 1
    summary, table = json.loads(capsys.readouterr().out), pd.read_csv(tmp_path / "a.csv")
    assert summary["mean_coverage_percent"] == pytest.approx(5, abs=0.1)
    assert summary["coverage_cv_percent"] == pytest.approx(60, abs=2)
    swath = [(each["position_m"], round(each["coverage_percent"])) for each in summary["swath"]]
    assert swath == [(-1.5, 2), (0, 8), (1.5, 5)]
    stains = pd.read_csv(tmp_path / "stains.csv")
    assert list(stains.groupby("image").size()) == list(table.stains)
    report = (tmp_path / "a.html").read_text("utf-8")
    assert "accupatt model): per cent by volume" in report
    assert report.count("<circle") == report.count("<figure>") == 3
    assert (np.asarray(Image.open(tmp_path / "a.png")) == (255, 40, 40)).all(axis=2).sum() > 10_000
    assert run("cards", folder, "--stains", places, "--positions", places) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dpi": 600, "card_size": "76x26"}, "not both"),
        ({"rate": 15, "threshold": 0.1}, "not both"),
        ({"card_size": "3x1"}, "millimetres"),
        ({"card_size": "large"}, "millimetres"),
        ({"spread": "guess"}, "choose from: accupatt"),
        ({"product": "water"}, "choose from: insecticide"),
        ({"rate": -1}, "above 0"),
        ({"positions": "gone.csv"}, "no such file"),
    ],
)
def test_a_bad_option_is_named(plain, options, cause):
    with pytest.raises(croplens.CropLensError, match=cause):
        croplens.measure_cards(plain.rgb, **options)


def test_real_cards(data):
    reference = pd.read_csv(data / "cards/accupatt/reference.csv")
    ours = croplens.measure_cards(
        [data / "cards/accupatt" / n for n in reference.file], dpi=600
    ).table
    assert list(ours.coverage_percent) == pytest.approx(list(reference.coverage_pct), abs=0.4)
    assert list(ours.dv50_um) == pytest.approx(list(reference.dv05_um), rel=0.08)
    assert list(ours.deposit_ul_cm2) == pytest.approx(list(reference.derived_ul_per_cm2), rel=0.15)
    photo = data / "cards/field_photo/field1.JPG"
    assert 17 < measure(photo, card_size="76x26").coverage_percent < 26
    assert pd.isna(measure(photo, rate=15).area_cm2)
