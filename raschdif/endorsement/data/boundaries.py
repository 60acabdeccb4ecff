"""The units' outlines, from GeoJSON."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rasch.common.arrays import Floats
from rasch.common.columns import Categories
from rasch.common.errors import DataError, listing, suggestion
from rasch.common.spelling import folded

GeoJSON = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Area:
    unit: int | None
    """Its place among the surveyed units, if it is one."""
    rings: list[Floats]
    """Outlines run anticlockwise and holes clockwise, which is how a plot tells them apart."""


def read_areas(geojson: GeoJSON, units: Categories, name_property: str | None = None) -> list[Area]:
    """The features, matched to units by a property: by default the one that names the most of them."""
    features = _features(geojson)
    known = {folded(name): d for names in (units.values, units.levels) for d, name in enumerate(names)}
    properties = [feature.get("properties") or {} for feature in features]
    keys = list(dict.fromkeys(key for of_feature in properties for key in of_feature))
    if name_property is None:
        name_property = _naming_property(properties, keys, known, units)
    elif name_property not in keys:
        raise DataError(f"The map's features have no property {name_property!r}. {suggestion(name_property, keys)}")
    names = [of_feature.get(name_property) for of_feature in properties]
    areas = [
        Area(known.get(folded(name)), list(_rings(f.get("geometry")))) for name, f in zip(names, features, strict=True)
    ]
    areas = [area for area in areas if area.rings]
    drawn = {area.unit for area in areas}
    if absent := [name for d, name in enumerate(units.levels) if d not in drawn]:
        raise DataError(
            f"The map has no polygon whose {name_property!r} is {listing(map(repr, absent))}. Use the survey's names. "
            f"{suggestion(absent[0], names)}"
        )
    return areas


def _naming_property(properties: list[Any], keys: list[str], known: Mapping[str, int], units: Categories) -> str:
    if not keys:
        raise DataError("The map's features have no properties. Give each one that holds its unit's name.")
    values = {key: [folded(of_feature.get(key)) for of_feature in properties] for key in keys}
    for candidates in (set(map(folded, units.levels)), set(known)):  # names before codes, which any serial number fits
        matches = {key: len(candidates & set(values[key])) for key in keys}
        best = [key for key in keys if matches[key] == max(matches.values())]
        if matches[best[0]]:
            break
    if matches[best[0]] and len({tuple(map(known.get, values[key])) for key in best}) > 1:
        raise DataError(f"The map's properties {listing(map(repr, best))} could each name the units. Say which does.")
    return best[0]


def _features(geojson: GeoJSON) -> list[Any]:
    try:
        content = geojson if isinstance(geojson, Mapping) else json.loads(Path(geojson).read_bytes())
    except OSError as error:
        raise DataError(f"The map {str(geojson)!r} cannot be read: {error.strerror}. Check its path.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise DataError(f"The map {str(geojson)!r} is not JSON. Export it as GeoJSON.") from error
    features = content.get("features") if isinstance(content, Mapping) else None
    if not isinstance(features, list) or not all(
        isinstance(feature, Mapping) and isinstance(feature.get("properties") or {}, Mapping) for feature in features
    ):
        raise DataError("The map is not a GeoJSON FeatureCollection. Export it as one, with a feature for each unit.")
    return features


def _rings(geometry: Any) -> Iterator[Floats]:
    try:
        for polygon in _polygons(geometry):
            for position, points in enumerate(polygon):
                ring = np.array([point[:2] for point in points], dtype=float)
                if not np.isfinite(ring).all():
                    raise ValueError
                yield ring if (signed_area(ring) > 0) == (position == 0) else ring[::-1]
    except (ValueError, TypeError, LookupError) as error:
        raise DataError("The map has a geometry that is not valid GeoJSON. Export it again.") from error


def signed_area(ring: Floats) -> float:
    """Above zero for a ring that runs anticlockwise."""
    x, y = ring.T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _polygons(geometry: Any) -> Sequence[Any]:
    kind = geometry and geometry["type"]
    if kind == "GeometryCollection":
        return [polygon for part in geometry["geometries"] for polygon in _polygons(part)]
    return [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"] if kind == "MultiPolygon" else []
