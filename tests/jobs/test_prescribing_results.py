"""Prescriptions from what the jobs themselves give, in memory and in files."""

import pytest
import samples

import croplens
from croplens.training import ground


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def litres(result, suffixes, **options):
    """From the result itself, which each of those files of it must match."""
    own, *others = (
        croplens.prescribe(source, unit="L/ha", elsewhere=0, **options).summary["litres"]
        for source in (result, *(result.save(f"result{suffix}")[0] for suffix in suffixes))
    )
    assert others == pytest.approx([own] * len(others), rel=0.02)
    return own


def test_leaf_photos_stand_for_the_ground_around_them():
    samples.leaves()
    result = croplens.diagnose_leaves("scouting")
    options = {"by": "lesion_percent", "rates": "<1=0,1+=1000", "radius": 4}
    assert litres(result, [".csv", ".shp", ".kml"], **options) == pytest.approx(5.03, rel=0.01)


def test_missed_trees_get_as_much_from_a_table_as_from_their_outlines():
    samples.sprayed_orchard()
    trees = croplens.count_trees("orchard.tif")
    result = croplens.check_spray("thermal.tif", trees=trees, cards="cards.csv", rate=15)
    missed_m2 = result.table.query("label == 'missed'").area.sum()
    found = litres(result, [".gpkg", ".csv", ".xlsx"], rates="missed=1000,sprayed=0")
    assert found == pytest.approx(missed_m2 / 10, rel=0.01)


def test_a_crop_gets_its_rate_on_its_hectares(monkeypatch):
    monkeypatch.setattr(ground, "_MOST_VIEWS", 2)
    samples.crops()
    result = croplens.map_crops("farm.tif", examples="known-fields.gpkg")
    expected = 100 * result.summary["classes"]["maize"]["area_ha"]
    assert litres(result, [".shp"], rates="maize=100") == pytest.approx(expected, rel=0.02)


def test_small_heads_are_fed():
    samples.heads()
    result = croplens.measure_heads("field.tif", masks_from="masks", size="10-14")
    small_cm2 = result.table.query("label == 'too small'").area_cm2.sum()
    found = litres(result, [".gpkg", ".csv"], rates="too small=1e6")
    assert found == pytest.approx(small_cm2 / 100, rel=0.02)
