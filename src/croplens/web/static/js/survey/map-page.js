// A result with shapes: the map, and the panel beside it.
import { get } from "../api.js";
import { button, checkbox, field, fill, h, select, swatch } from "../dom.js";
import { backgroundSwitch } from "../map/background.js";
import { CHECKED, GAP, Palette } from "../map/palette.js";
import { photoLayer } from "../map/photos.js";
import { Shapes } from "../map/shapes.js";
import { Viewer } from "../map/viewer.js";
import { figure, fileName, named, some } from "../words.js";
import { bar } from "./bar.js";
import { Details } from "./details.js";
import { slider, summary, tables } from "./figures.js";
import { labelChooser } from "./labels.js";
import { panel } from "./panel.js";
import { teaching } from "./teach.js";
import { Tools } from "./tools.js";

class MapPage {
  stage = h(".viewer");
  layers = h(".stack.tight");
  key = h(".stack.tight");

  constructor(store, photos) {
    Object.assign(this, { store, photos });
    this.palette = new Palette(store, store.survey.job === "trees" && store.result.scales.crown_diameter_m ? "crown_diameter_m" : "label");
    this.details = new Details(() => this.shapes.select(null));
    this.tools = new Tools(store, () => this.#change(this.shapes.selected, null));
    store.on("change", () => {
      this.#drawKey();
      this.shapes.reload();
    });
    store.on("least", () => this.shapes.restyle());
    store.signal.addEventListener("abort", () => this.viewer?.close());
    this.#drawKey();
  }

  show(number) {
    const { store, tools } = this;
    this.viewer?.close();
    const viewer = (this.viewer = new Viewer(this.stage, store.result.images[number], store.survey.id));
    const shapes = (this.shapes = new Shapes(viewer, store, this.palette, (row) => this.#describe(row)));
    const photos = photoLayer(viewer, this.photos);
    this.stage.append(tools.element, tools.tip, this.details.element);
    this.details.hide();
    tools.attach(viewer, shapes);
    shapes.reload();
    viewer.map.on("click", (event) => {
      if (tools.isDrawing) return;
      const photo = photos?.at(event.pixel);
      shapes.select(photo ? null : shapes.at(event, tools.isOpen));
      if (photo) this.details.photo(photo);
      else if (!shapes.complete) viewer.approach(event.coordinate);
    });
    fill(this.layers,
      checkbox("Results", "", true, (shown) => shapes.setVisible(shown)),
      photos && checkbox("Photos of this farm", `${some(photos.count, "photos")} with a GPS position`, true, (shown) => photos.layer.setVisible(shown)),
      backgroundSwitch(viewer));
  }

  correct(isOn) {
    this.tools.open(isOn);
    this.shapes?.select(null);
  }

  #change(row, label) {
    if (!row || (!label && this.store.survey.job === "spray")) return;
    if (!label) this.shapes.select(null);
    return this.store.edit({ key: row.key, label });
  }

  #describe(row) {
    if (!row) return this.details.hide();
    const { store } = this;
    const [colour, title] = { gap: [GAP, "Missing tree"], checked: [CHECKED, "Checked area"] }[row.kind] ?? [store.result.legend[row.label], named(row.label)];
    const verdicts = store.survey.job === "spray" && ["sprayed", "missed"].map((label) =>
      button(named(label), () => this.#change(row, label), { kind: "grow", "aria-pressed": Boolean(row.corrected) && row.label === label }));
    const actions = this.tools.isOpen && h(".row", verdicts || [
      row.kind === "object" && labelChooser(store, row.label, (label) => this.#change(row, label)),
      button("Delete", () => this.#change(row, null), { symbol: "bin", kind: "danger" }),
    ]);
    this.details.object(row, colour, title, store.result.headings, actions);
  }

  #drawKey() {
    const { scales, headings, gaps, legend } = this.store.result;
    const { palette } = this;
    if (!(palette.by in scales)) palette.by = "label";
    const by = select([["label", "Class"], ...Object.keys(scales).map((name) => [name, headings[name]])], { value: palette.by });
    by.onchange = () => {
      palette.by = by.value;
      this.#drawKey();
      this.shapes.reload();
    };
    const entry = (colour, words) => h("span.row.hint", swatch(colour), words);
    fill(this.key,
      Object.keys(scales).length > 0 && field("Colour by", by),
      palette.by !== "label" && h("", h(".ramp", { style: { background: palette.gradient() } }), h(".row.apart.hint", scales[palette.by].map((end) => h("span", figure(end))))),
      h(".row", palette.by === "label" && Object.entries(legend).map(([label, colour]) => entry(colour, named(label))), gaps > 0 && entry(GAP, "Missing tree")));
  }
}

export async function mapPage(store, { put }) {
  const { images, on_earth } = store.result;
  const page = new MapPage(store, on_earth ? await get(`${store.path}/photos`) : []);
  const chooser = images.length > 1 && h(".float.which", select(images.map((image) => [image.number, `${image.number + 1} of ${images.length}: ${fileName(image.name)}`]),
    { "aria-label": "Image", onchange: ({ target }) => open(Number(target.value)) }));
  function open(number) {
    page.show(number);
    if (chooser) page.stage.append(chooser);
  }
  const results = [summary(store), h("section", page.key), slider(store), tables(store), h("section", h("h3", "On the map"), page.layers)];
  if (store.signal.aborted) return;
  put(h(".survey", bar(store), page.stage, panel(store, results, teaching(store, page.tools.chooser), (isOn) => page.correct(isOn))));
  open(0);
}
