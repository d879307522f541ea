// Photos with a GPS position, as spots on the map.
import { mercatorTransforms } from "./background.js";

const LEAST_REACH = 30; // in Mercator's metres

/** For photos that lie on no orthomosaic: an empty image around them. */
export function frameAround(photos) {
  const extent = ol.extent.boundingExtent(photos.map((photo) => ol.proj.fromLonLat([photo.lon, photo.lat])));
  const [left, bottom, right, top] = ol.extent.buffer(extent, LEAST_REACH + 0.1 * Math.max(...ol.extent.getSize(extent)));
  const metres = Math.cos((photos[0].lat * Math.PI) / 180);
  const corners = [[left, top], [right, top], [left, bottom]].map((corner) => ol.proj.toLonLat(corner));
  return { width: right - left, height: top - bottom, pixel_m: [metres, metres], corners };
}

/** Nothing if no photo lies on the image or near it. */
export function photoLayer(viewer, photos) {
  if (!viewer.image.corners) return null;
  const { fromMercator } = mercatorTransforms(viewer);
  const features = photos
    .map((photo) => new ol.Feature({ photo, geometry: new ol.geom.Point(fromMercator(ol.proj.fromLonLat([photo.lon, photo.lat]))) }))
    .filter((feature) => feature.getGeometry().intersectsExtent(viewer.projection.getExtent()));
  if (!features.length) return null;
  const marker = (radius, color) => new ol.style.Style({ image: new ol.style.RegularShape({ points: 4, radius, fill: new ol.style.Fill({ color }) }) });
  const style = (feature) => [marker(15, "#101a13"), marker(13, "#fff"), marker(9, feature.get("photo").colour ?? "#1f56a8")];
  const layer = new ol.layer.Vector({ source: new ol.source.Vector({ features }), style, zIndex: 6 });
  viewer.map.addLayer(layer);
  const at = (pixel) => viewer.map.getFeaturesAtPixel(pixel, { layerFilter: (each) => each === layer, hitTolerance: 4 })[0]?.get("photo");
  return { layer, at, count: features.length };
}
