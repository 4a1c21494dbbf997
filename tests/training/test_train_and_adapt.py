from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy.special import expit

import crackgis
from crackgis import CrackgisError, TrainingSettings
from crackgis.models import load_model
from crackgis.training.samples import Sample
from tests.models.fixtures import crack_maps, cracked_photo, write_photos
from tests.scenes import write_raster

pytest.importorskip("torch")

from crackgis.models.runtimes.torch import as_input

pytestmark = pytest.mark.usefixtures("random_backbones")

BRIEF = TrainingSettings(steps=3, batch_size=2, checks=1, device="cpu")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    write_photos(folder / "train", range(4))
    write_photos(folder / "val", [8, 9])
    return folder


def test_fast_learns_from_random_weights(cli, photos, tmp_path):
    out = tmp_path / "model.safetensors"
    budget = ["--steps", 150, "--batch-size", 2, "--learning-rate", 0.02, "--drawing", 0, "--checks", 2]
    spec = cli.json("train", photos, "-o", out, *budget)["spec"]
    assert spec["training_sets"] == [f"{photos.name}/train"]
    assert (
        crackgis.evaluate(write_photos(tmp_path / "unseen", [20, 21]), out).sets["unseen"].centreline_f1 > 0.9
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.safetensors", "unseen"]
    assert str(photos.parent).encode() not in out.read_bytes()


@pytest.mark.parametrize(("arch", "options"), [("geofm", {}), ("pctc", {"layers": 8, "pre_conv": False})])
def test_the_papers_models_train_and_process_runs_them(arch, options, tmp_path):
    image, mask = cracked_photo(0)
    ortho, labels = write_raster(tmp_path / "ortho.tif", image), write_raster(tmp_path / "labels.tif", mask)
    crackgis.train(ortho, tmp_path / "model", labels=labels, arch=arch, options=options, settings=BRIEF)
    model = load_model(tmp_path / "model")
    assert (model.spec.arch, model.spec.options) == (arch, options)
    crackgis.process(ortho, tmp_path / "cracks.gpkg", model=model.path)
    assert model.sha256.encode() in (tmp_path / "cracks.gpkg").read_bytes()


def test_geofm_can_start_from_fast(photos, tmp_path):
    settings = replace(BRIEF, steps=1)
    crackgis.train(photos / "val", tmp_path / "model", arch="geofm", start="fast", settings=settings)
    assert crackgis.evaluate(photos / "train", tmp_path / "model").sets[f"{photos.name}/train"].recall > 0.8


def test_a_seed_repeats_a_run(photos, tmp_path):
    def heads(name, seed):
        crackgis.train(photos / "val", tmp_path / name, settings=replace(BRIEF, seed=seed))
        return load_model(tmp_path / name).tensors()["heads.weight"].tobytes()

    assert heads("a", 1) == heads("b", 1) != heads("c", 2)


def test_a_stopped_run_resumes(photos, tmp_path, monkeypatch):
    monkeypatch.setattr("crackgis.training.loop._SECONDS_BETWEEN_CHECKPOINTS", -1)
    out, settings, shares = tmp_path / "model", replace(BRIEF, steps=4), []

    def stop_at_the_third_step(stage, done, total):
        if done == 0.75:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        crackgis.train(photos, out, settings=settings, progress=stop_at_the_third_step)
    assert [path.name for path in tmp_path.iterdir()] == ["model.checkpoint"]
    with pytest.raises(CrackgisError, match="--resume"):
        crackgis.train(photos, out, settings=settings)
    for part, other in [("architecture", {"arch": "pctc"}), ("starting model", {"start": "fast"})]:
        with pytest.raises(CrackgisError, match=f"differs in its {part}"):
            crackgis.train(photos, out, settings=settings, resume=True, **other)
    with pytest.raises(CrackgisError, match="differs in its data"):
        crackgis.train(photos / "val", out, settings=settings, resume=True)
    crackgis.train(photos, out, settings=settings, resume=True, progress=lambda *told: shares.append(told))
    assert [done for stage, done, _ in shares if stage == "Training"] == [0.75, 1]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_training_stops_early_and_keeps_the_best_weights(photos, tmp_path, monkeypatch):
    def bias_after(name, scores):
        monkeypatch.setattr("crackgis.training.validation.Validation.score", lambda *_: scores.pop(0))
        settings = replace(BRIEF, steps=10, checks=10, patience=len(scores) - 1)
        run = crackgis.train(photos, tmp_path / name, settings=settings).spec.history[-1]
        assert run["stopped_early"]
        return run["steps"], load_model(tmp_path / name).tensors()["heads.bias"].tobytes()

    (steps, bias), (more_steps, same_bias) = bias_after("a", [0.9, 0.5]), bias_after("b", [0.9, 0.5, 0.6])
    assert (steps, more_steps, bias) == (2, 3, same_bias)


def test_a_student_credits_its_teachers_training_sets(photos, tmp_path):
    student = crackgis.train(photos, tmp_path / "model", teacher="fast", settings=BRIEF).spec
    assert student.training_sets == (f"{photos.name}/train", *load_model("fast").spec.training_sets)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--layers", 8], "fast has no option layers"),
        (["--arch", "pctc", "--layers", 5], "pctc has no option layers=5"),
        (["--start", "fast", "--arch", "pctc"], "sets the architecture"),
        (["--minutes", 0], "above 0"),
    ],
)
def test_mistakes_get_one_line(cli, photos, tmp_path, arguments, message):
    assert message in cli.error("train", photos, "-o", tmp_path / "model", *arguments)


def test_adapt_learns_a_new_kind_of_crack(cli, tmp_path):
    few, held_out = (
        write_photos(tmp_path / name, seeds, bright=True)
        for name, seeds in [("few", [0, 1]), ("held", [5, 6])]
    )
    budget = ["--steps", 100, "--batch-size", 2, "--learning-rate", 0.002, "--drawing", 0]
    result = cli.json("adapt", few, "--val", held_out, "-o", tmp_path / "model", *budget)
    assert result["after"]["dice"] > max(0.6, result["before"]["dice"] + 0.2)


def test_adaptation_that_does_harm_is_not_kept(photos, tmp_path):
    ruinous = replace(BRIEF, steps=5, learning_rate=0.5)
    result = crackgis.adapt(photos / "train", tmp_path / "model", validation=photos / "val", settings=ruinous)
    assert result.after == result.before
    assert "a copy of fast" in result.as_text()


def test_a_model_cannot_take_a_shipped_name(photos, tmp_path):
    for learn in (crackgis.train, crackgis.adapt):
        with pytest.raises(CrackgisError, match="would run the shipped model"):
            learn(photos / "train", tmp_path / "fast", settings=BRIEF)


def test_checks_are_not_charged_to_the_time_budget(photos, tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0)

    def tick(seconds):
        clock.now += seconds
        return 0.5

    monkeypatch.setattr("crackgis.training.loop.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr("crackgis.training.validation.Validation.score", lambda *_: tick(600))
    monkeypatch.setattr("crackgis.training.loop.as_input", lambda *given: tick(15) and as_input(*given))
    settings = replace(BRIEF, steps=None, minutes=1, checks=4)
    assert crackgis.train(photos, tmp_path / "model", settings=settings).spec.history[-1]["steps"] == 4


def test_calibration_recovers_a_known_distortion():
    from crackgis.training.validation import error_calibration

    random = np.random.default_rng(0)
    logits = random.normal(-1, 2, (500, 500))
    missed = (random.random(logits.shape) < expit(0.6 * logits - 1)).astype(np.uint8)
    maps = crack_maps(0 * missed, 0 * missed, (expit(logits) * 255.999).astype(np.uint8))
    assert error_calibration([Sample("a", missed, missed)], [maps]) == pytest.approx((0.6, -1), abs=0.03)


def write_patched_photos(folder, seeds):
    """Each has a crack (1), a pale square (4) and a corner that nobody labelled (9)."""
    write_photos(folder, seeds)
    for seed in seeds:
        image, mask = cracked_photo(seed)
        mask //= 255
        image[5:45, 8 * seed : 8 * seed + 90], mask[5:45, 8 * seed : 8 * seed + 90], mask[-9:, -9:] = (
            230,
            4,
            9,
        )
        cv2.imwrite(folder / "images" / f"photo{seed:02}.png", image)
        cv2.imwrite(folder / "masks" / f"photo{seed:02}.png", mask)
    (folder / "classes.json").write_text('{"crack": [1], "patch": [4], "unlabelled": [9]}')
    return folder


def test_a_further_class_is_learnt_as_an_output_of_its_name(cli, tmp_path):
    out, unseen = tmp_path / "model", write_patched_photos(tmp_path / "unseen", [7, 9])
    budget = ["--steps", 150, "--batch-size", 2, "--learning-rate", 0.02, "--drawing", 0]
    patched = write_patched_photos(tmp_path / "patched", range(4))
    spec = cli.json("train", patched, "--start", "fast", "--output", "patch", "-o", out, *budget)["spec"]
    assert spec["outputs"] == [*load_model("fast").spec.outputs, "patch"]
    for device in ("cpu", "onnx-cpu", "torch-cpu"):
        scores = crackgis.evaluate(unseen, out, device=device).sets["unseen"]
        assert min(scores.class_dice["patch"], scores.centreline_f1) > 0.8


def test_an_output_that_no_set_labels_is_refused(cli, photos, tmp_path):
    assert "has pothole labelled" in cli.error("train", photos, "-o", tmp_path / "m", "--output", "pothole")
