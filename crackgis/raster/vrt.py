"""The files that a GDAL virtual raster (VRT) draws on, checked before GDAL can follow a link anywhere."""

from pathlib import Path
from xml.etree import ElementTree

from crackgis.errors import CrackgisError
from crackgis.raster.address import without_credentials
from crackgis.raster.datasets import damaged

_LINKS = {"sourcefilename", "sourcedataset"}


def vrt_xml(path: Path) -> ElementTree.Element | None:
    """None for a file that is not a VRT."""
    try:
        with path.open("rb") as file:
            head = file.read(1024)
        return ElementTree.parse(path).getroot() if b"<VRTDataset" in head else None
    except ElementTree.ParseError as error:
        raise damaged(path) from error
    except FileNotFoundError as error:
        raise CrackgisError(f"{path} does not exist; check the path") from error
    except OSError as error:
        raise CrackgisError(f"{path} cannot be read ({error.strerror}); give a readable file") from error


def files_behind(path: Path) -> list[Path]:
    """The file, then all that it draws on if it is a VRT."""
    found = {path.resolve(): path}
    queue = [path]
    for parent in queue:
        layout = vrt_xml(parent)
        for link in layout.iter() if layout is not None else []:
            if link.tag.rpartition("}")[2].lower() not in _LINKS:
                continue
            name = link.text or ""
            relative = any(key.lower() == "relativetovrt" and value != "0" for key, value in link.items())
            child = parent.parent / name if relative else Path(name)
            if "://" in name or not child.is_file():
                raise CrackgisError(
                    f"{parent} draws on {without_credentials(name)}, "
                    "which is not a local file; rebuild the VRT"
                )
            if child.resolve() not in found:
                found[child.resolve()] = child
                queue.append(child)
    return list(found.values())
