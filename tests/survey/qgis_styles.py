"""Run in QGIS's Python: prints how QGIS styles each layer of a GeoPackage when it is first loaded."""

import json
import sys

from qgis.core import QgsApplication, QgsRenderContext, QgsVectorLayer


def describe(path, name):
    layer = QgsVectorLayer(f"{path}|layername={name}", name, "ogr")
    symbols = layer.renderer().symbols(QgsRenderContext())
    return {"features": layer.featureCount(), "colours": [symbol.color().name() for symbol in symbols]}


application = QgsApplication([], False)
application.initQgis()
print(json.dumps({name: describe(sys.argv[1], name) for name in sys.argv[2:]}))
application.exitQgis()
