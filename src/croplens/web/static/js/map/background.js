// The map under the image. Its requests say where the farm is, so it is never on at first.
import { about } from "../api.js";
import { checkbox } from "../dom.js";

/** Between Web Mercator and the viewer's units. Over a farm, one linear transform is enough. */
export function mercatorTransforms(viewer) {
  const { corners, width, height } = viewer.image;
  const [origin, right, bottom] = corners.map((corner) => ol.proj.fromLonLat(corner));
  const [[a, c], [b, d]] = [[right, width], [bottom, height]].map(([end, side]) => end.map((value, n) => (value - origin[n]) / side));
  return {
    toMercator(point) {
      const [x, y] = viewer.toPixels(point);
      return [origin[0] + a * x + b * y, origin[1] + c * x + d * y];
    },
    fromMercator(point) {
      const [east, north] = [point[0] - origin[0], point[1] - origin[1]];
      return viewer.toMap([d * east - b * north, a * north - c * east].map((value) => value / (a * d - b * c)));
    },
  };
}

function streetMap(viewer) {
  const { toMercator, fromMercator } = mercatorTransforms(viewer);
  ol.proj.addCoordinateTransforms(viewer.projection, "EPSG:3857", toMercator, fromMercator);
  const source = new ol.source.OSM({ url: `${about.background_map}/{z}/{x}/{y}.png`, wrapX: false, referrerPolicy: "origin" });
  const layer = new ol.layer.Tile({ source, zIndex: 0 });
  viewer.map.addLayer(layer);
  return layer;
}

export function backgroundSwitch(viewer) {
  let layer;
  return viewer.image.corners && checkbox("Background map", "Fetched from OpenStreetMap, which then learns where this farm is", false,
    (shown) => (layer ??= streetMap(viewer)).setVisible(shown));
}
