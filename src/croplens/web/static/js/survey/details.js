// The card that says what was clicked.
import { button, fill, h, link, swatch } from "../dom.js";
import { JOBS, day, figure, named } from "../words.js";
import { pairs } from "./figures.js";

const HIDDEN = /^(key|image|image_number|label|outline|[xy]m(in|ax)|survey|job|date|colour|advice|search_url|kind|area_px|best_guess)$/;
const LAST = ["score", "lat", "lon", "approximate"];
const PHOTO = { confidence: "Confidence", lesion_percent: "Lesions (%)", severity: "Severity", coverage_percent: "Coverage (%)", canopy_c: "Canopy (°C)", verdict: "Verdict" };

export class Details {
  element = h(".float.details.stack.tight", { hidden: true, role: "region", "aria-label": "Details" });

  constructor(closed) {
    this.closed = closed;
  }

  hide() {
    this.element.hidden = true;
  }

  #show(colour, title, ...content) {
    const close = button("Close the details", this.closed, { symbol: "close", kind: "quiet.square" });
    fill(this.element, h("header", swatch(colour), h("h3.grow", title), close), content).hidden = false;
  }

  object(row, colour, title, headings, actions) {
    const known = Object.entries(row).filter(([name, value]) => value !== null && !HIDDEN.test(name) && (value || name !== "approximate"));
    known.sort(([a], [b]) => LAST.indexOf(a) - LAST.indexOf(b));
    this.#show(colour, title, actions, pairs(known.map(([name, value]) => [headings[name] ?? named(name), figure(value, name)])));
  }

  photo(row, isOwn) {
    const lines = Object.keys(PHOTO).filter((name) => (row[name] ?? null) !== null).map((name) => [PHOTO[name], figure(row[name], name)]);
    this.#show(row.colour, row.label ? named(row.label) : `Card ${row.card}`,
      h("p.hint", `${figure(row.image, "image")} · ${day(row.date)}`), pairs(lines),
      !isOwn && link(`Open the ${JOBS[row.job].kind.toLowerCase()}`, `#/survey/${row.survey}`));
  }
}
