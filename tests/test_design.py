"""The rules that docs/code.md gives for the engine as a whole."""

import ast
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
import rasterio

import crackgis
from crackgis.models import load_model
from crackgis.standards import catalogue
from tests.models.fixtures import cracked_photo
from tests.scenes import GSD_M, write_raster

ENGINE = Path(crackgis.__file__).parent
STAGES = [
    {"errors", "progress"},
    {"files", "summaries"},
    {"geometry"},
    {"vectors"},
    {"raster"},
    {"models", "graph", "standards"},
    {"extract"},
    {"store"},
    {"zones"},
    {"condition"},
    {"updating"},
    {"pipeline", "change"},
    {"reporting", "exporting", "training"},
    {"describe"},
    {"cli"},
    {"__main__"},
]


@pytest.fixture(scope="module")
def imports():
    """Which module imports which, inside functions too."""
    paths = {
        ".".join(path.relative_to(ENGINE.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ENGINE.rglob("*.py")
    }
    graph = nx.DiGraph()
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph.add_edges_from((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names = [f"{node.module}.{alias.name}" for alias in node.names]
                graph.add_edges_from((module, name if name in paths else node.module) for name in names)
    return graph.subgraph(paths.keys() - {"crackgis"})


def test_a_package_imports_only_from_earlier_stages(imports):
    stage = {package: number for number, packages in enumerate(STAGES) for package in packages}
    packages = {edge: [module.split(".")[1] for module in edge] for edge in imports.edges}
    assert {package for pair in packages.values() for package in pair} == stage.keys()
    backwards = [
        edge for edge, (user, used) in packages.items() if user != used and stage[used] >= stage[user]
    ]
    assert backwards == []


def test_no_modules_import_one_another(imports):
    assert list(nx.simple_cycles(imports)) == []


def model_with_a_toy_output(path):
    """The default model, with a further output that copies its mask."""
    pytest.importorskip("torch")
    from crackgis.models.networks import build_network, load_network
    from crackgis.models.saving import save_model

    fast = load_model("fast")
    spec = replace(fast.spec, outputs=(*fast.spec.outputs, "toy"))
    network = build_network(spec, pretrained=False)
    network.start_from(load_network(fast))
    for parameter in network.heads.parameters():
        outputs = parameter.data.chunk(len(spec.outputs))
        outputs[-1].copy_(outputs[0])
    save_model(network, spec, path)
    return path


def test_a_toy_output_and_a_toy_distress_reach_the_survey_its_summary_and_an_export(tmp_path, monkeypatch):
    toy = catalogue.Distress("toy", "Toy distress", "m2", output="toy", curves={"astm-d6433": "bleeding"})
    model = model_with_a_toy_output(tmp_path / "toy.safetensors")
    ortho = write_raster(tmp_path / "ortho.tif", cracked_photo(1, (400, 1500))[0])  # Two tiles.
    without = crackgis.process(ortho, tmp_path / "without.gpkg", model=model).summary()
    monkeypatch.setitem(catalogue.DISTRESSES, "toy", toy)
    survey = crackgis.process(ortho, tmp_path / "with.gpkg", model=model, maps=tmp_path / "maps.tif")

    with rasterio.open(tmp_path / "maps.tif") as maps:
        assert maps.descriptions == load_model(model).spec.outputs
        area_m2 = (maps.read(maps.count) >= 128).sum() * GSD_M**2
    assert area_m2 > 0.02
    area = pytest.approx(area_m2, rel=0.05)

    (defect,) = survey.defects.to_dict("records")
    assert (defect["distress"], defect["quantity"], defect["unit"]) == ("toy", area, "m2")
    assert survey.sections["toy_unknown_m2"].sum() == area
    summary = crackgis.update(survey.path).summary()
    assert summary.quantities["toy_unknown_m2"] == area
    assert "Toy distress" in summary.as_text()
    assert (summary.length_m, "toy_unknown_m2" in without.quantities) == (without.length_m, False)

    crackgis.export(survey.path, tmp_path / "sections.csv", layer=["sections"])
    assert pd.read_csv(tmp_path / "sections.csv")["toy_unknown_m2"].sum() == area
