"""Run in QGIS's Python: prints a command's errors while a survey is being viewed, and once it is removed."""

import json
import subprocess
import sys

from qgis.core import QgsApplication, QgsProject, QgsVectorLayer


def errors_of(path, command):
    def run():
        return subprocess.run([*command, "--quiet"], capture_output=True, text=True).stderr

    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(f"{path}|layername=branches", "branches", "ogr"))
    assert len(list(layer.getFeatures())) == layer.featureCount() > 0
    viewing = run()
    QgsProject.instance().removeAllMapLayers()
    return {"while viewing": viewing, "once removed": run()}


application = QgsApplication([], False)
application.initQgis()
print(json.dumps(errors_of(sys.argv[1], sys.argv[2:])))
application.exitQgis()
