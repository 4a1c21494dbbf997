"""Making a few labelled sets stand in for every road: drawn cracks, distractors, light and cameras."""

from collections.abc import Callable

from crackgis.training.augment import diffuse, distractors, sealant, synthetic
from crackgis.training.augment.camera import defocus, photographed
from crackgis.training.augment.pen import Pen
from crackgis.training.crops import Crop


def augmented(cut: Callable[[], Crop], pen: Pen, drawing: float = 1.0) -> Crop:
    """A crop from `cut`, with an 8-bit image. `drawing` scales how often anything is drawn on it."""
    is_synthetic = pen.chance(0.03 * drawing)
    crop = synthetic.pavement(pen) if is_synthetic else cut()
    if pen.chance(0.14 * drawing):
        synthetic.deepen(crop, pen)
    if pen.chance(0.7 if is_synthetic else drawing * (0.03 if crop.mask.any() else 0.3)):
        synthetic.crack(crop, pen)
    if is_diffuse := pen.chance(0.22 * drawing):
        if crop.mask.mean() < 0.02 and pen.chance(0.7):
            diffuse.transplant(crop, max(cut(), cut(), key=lambda donor: donor.skeleton.sum()), pen)
        else:
            diffuse.flatten(crop, pen)
    if pen.chance(0.07 * drawing):
        sealant.seal(crop, pen)
    if pen.chance(0.08 * drawing):
        _splice(crop, cut(), pen)
    if pen.chance(0.35 * drawing):
        objects, shares = zip(*distractors.OBJECT_SHARES.items(), strict=True)
        objects[pen.random.choice(len(objects), p=shares)](crop, pen)
    if pen.chance(0.2 * drawing):
        distractors.cast_shadow(crop, pen)
    if is_blurred := not is_diffuse and pen.chance(0.15 * drawing):
        defocus(crop, pen)
    crop.image = photographed(crop.image, pen, is_spoilt=is_diffuse or is_blurred)
    return crop


def _splice(crop: Crop, other: Crop, pen: Pen) -> None:
    """Put other ground beside the crop's own, as at a patch, a verge or a mosaic's seam."""
    alpha = pen.region()
    areas = {
        name: crop.area(name) + alpha * (other.area(name) - crop.area(name))
        for name in crop.areas | other.areas
    }
    crop.cover(alpha, other.image)
    crop.areas = areas
    crop.mask += alpha * other.mask
    crop.skeleton += alpha * other.skeleton
    crop.labelled += alpha * (other.labelled - crop.labelled)
