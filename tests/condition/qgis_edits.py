"""Run in QGIS's Python: edits a survey, runs a command while it is loaded, and prints what QGIS shows."""

import json
import os
import subprocess
import sys

from qgis.core import QgsApplication, QgsFeature, QgsGeometry, QgsVectorLayer, edit


def inspect(path, wkt, command):
    branches, cracks, nodes = (
        QgsVectorLayer(f"{path}|layername={name}", name, "ogr") for name in ("branches", "cracks", "nodes")
    )
    reader = nodes.getFeatures()
    next(reader)
    if wkt:
        with edit(branches):
            branches.deleteFeature(min(branches.getFeatures(), key=lambda branch: branch["length_m"]).id())
            drawn = QgsFeature(branches.fields())
            drawn.setGeometry(QgsGeometry.fromWkt(wkt))
            branches.addFeature(drawn)
        branches.renderer().setClassAttribute("origin")
        branches.saveStyleToDatabase("mine", "", True, "")
    else:
        reader.close()
    was_shared = os.path.exists(f"{path}-wal")  # noqa: PTH110
    if command:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    reader.close()
    for layer in (branches, cracks):
        layer.reload()
    return {
        "was_shared": was_shared,
        "origins": sorted(branch["origin"] for branch in branches.getFeatures(branches.extent().buffered(1))),
        "cracks": len(list(cracks.getFeatures())),
    }


application = QgsApplication([], False)
application.initQgis()
print(json.dumps(inspect(sys.argv[1], sys.argv[2], sys.argv[3:])))
application.exitQgis()
