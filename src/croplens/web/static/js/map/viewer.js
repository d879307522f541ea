// An image as tiles. The map's units are the image's own, so a photo needs no place on Earth.
import { pause, post } from "../api.js";
import { button, fill, h, notice } from "../dom.js";
import { message, percent } from "../words.js";

const TILE_PX = 512;
const CLOSEST = 1 / 12; // of a pixel, for each on the screen
let made = 0;

export class Viewer {
  closed = false;

  /** Without a `survey` there are no tiles, only a frame to draw on. */
  constructor(element, image, survey) {
    Object.assign(this, { element, image });
    const [across, down] = image.pixel_m ?? [1, 1];
    this.unit = [across, Math.abs(down / across - 1) < 0.02 ? across : down];
    const [right, bottom] = this.toMap([image.width, image.height]);
    this.extent = [0, bottom, right, 0];
    const around = ol.extent.buffer(this.extent, 4 * Math.max(right, -bottom));
    this.projection = new ol.proj.Projection({ code: `image:${made++}`, units: "m", extent: around, getPointResolution: (each) => each });
    const target = h(".map", { tabIndex: 0, role: "application", "aria-label": "Map" });
    const zoom = (by) => this.view.animate({ zoom: this.view.getZoom() + by, duration: 200 });
    fill(element, target, h(".float.zoom",
      button("Zoom in", () => zoom(1), { symbol: "plus", kind: "quiet.square" }),
      button("Zoom out", () => zoom(-1), { symbol: "minus", kind: "quiet.square" }),
      button("Show everything", () => this.fit(200), { symbol: "fit", kind: "quiet.square" })));
    this.view = new ol.View({
      projection: this.projection, extent: this.extent, constrainOnlyCenter: true, enableRotation: false,
      minResolution: across * CLOSEST, maxResolution: Math.max(right, -bottom) / 120,
    });
    this.map = new ol.Map({
      target, view: this.view,
      controls: [new ol.control.Attribution({ collapsible: false }), ...(image.pixel_m ? [new ol.control.ScaleLine()] : [])],
      interactions: ol.interaction.defaults.defaults({ doubleClickZoom: false }),
    });
    element.viewer = this; // for the browser's console, and for tests
    this.fit();
    if (survey) this.#loadTiles(survey);
  }

  toMap([x, y]) {
    return [x * this.unit[0], -y * this.unit[1]];
  }

  toPixels([x, y]) {
    return [x / this.unit[0], -y / this.unit[1]];
  }

  /** What is in view and a `margin` around it, as left, top, right and bottom in pixels. */
  box(margin = 0) {
    const seen = this.view.calculateExtent(this.map.getSize());
    const [left, bottom, right, top] = ol.extent.buffer(seen, margin * ol.extent.getWidth(seen));
    return [...this.toPixels([left, top]), ...this.toPixels([right, bottom])];
  }

  fit(duration) {
    const top = this.element.matches(".boxed") ? 16 : 66; // below the tools
    this.view.fit(this.extent, { padding: [top, 16, 16, 16], duration });
  }

  approach(center) {
    this.view.animate({ center, zoom: this.view.getZoom() + 2, duration: 300 });
  }

  async #loadTiles(survey) {
    const waiting = h(".float.waiting.stack.tight");
    const ask = () => post(`/surveys/${survey}/images/${this.image.number}/map`).catch((error) => ({ state: "failed", error: error.message }));
    let status;
    while ((status = await ask()).state === "running" && !this.closed) {
      this.element.append(fill(waiting, h(".row.apart", h("h3", "Preparing the map"), h("b.hint", percent(status.share))),
        h("progress", { value: status.share }), h("p.hint", "This is done once for each image. Everything else works meanwhile.")));
      await pause(300);
    }
    waiting.remove();
    if (this.closed) return;
    if (status.state === "failed") {
      const dismiss = button("Show the results without it", () => waiting.remove());
      return this.element.append(fill(waiting, h("h3", "The image cannot be shown"), notice(message(status.error), "bad"), dismiss));
    }
    const { levels } = this.image;
    const tileGrid = new ol.tilegrid.TileGrid({
      extent: this.extent, origin: [0, 0], tileSize: [TILE_PX, (TILE_PX * this.unit[1]) / this.unit[0]],
      resolutions: Array.from({ length: levels }, (_, z) => this.unit[0] * 2 ** (levels - 1 - z)),
    });
    const tileUrlFunction = ([z, x, y]) => `/api/tiles/${status.tiles}/${levels - 1 - z}/${x}/${y}`;
    const source = new ol.source.TileImage({ projection: this.projection, tileGrid, tileUrlFunction, zDirection: -1, transition: 0 });
    this.map.addLayer(new ol.layer.Tile({ source, zIndex: 1, preload: 1 }));
    this.map.once("rendercomplete", () => (this.element.dataset.drawn = this.image.number));
  }

  close() {
    this.closed = true;
    this.map.getLayers().forEach((layer) => layer.dispose());
    this.map.dispose();
  }
}
