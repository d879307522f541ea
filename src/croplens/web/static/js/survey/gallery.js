// A result with one row for each photo or card.
import { get } from "../api.js";
import { dialog } from "../dialogs.js";
import { badge, button, empty, fill, h, link } from "../dom.js";
import { backgroundSwitch } from "../map/background.js";
import { frameAround, photoLayer } from "../map/photos.js";
import { Viewer } from "../map/viewer.js";
import { fileName } from "../words.js";
import { bar } from "./bar.js";
import { Details } from "./details.js";
import { slider, summary, tables } from "./figures.js";
import { panel } from "./panel.js";
import { CAPTIONS, DESCRIBERS } from "./photo-cards.js";
import { teaching } from "./teach.js";

const PAGE = 48;

function inViewer(title, image, survey, ...more) {
  const stage = h(".viewer.boxed");
  const made = dialog(title, [stage, ...more], "wide");
  const viewer = new Viewer(stage, image, survey);
  made.addEventListener("close", () => viewer.close());
  return viewer;
}

async function photoMap(store) {
  const [photos, ground] = await Promise.all(["photos", "ground"].map((part) => get(`${store.path}/${part}`)));
  const under = h("");
  const viewer = inViewer("Where the photos were taken", ground?.image ?? frameAround(photos), ground?.survey, under);
  const [spots, details] = [photoLayer(viewer, photos), new Details(() => details.hide())];
  viewer.element.append(details.element);
  viewer.map.on("click", ({ pixel }) => (spots.at(pixel) ? details.photo(spots.at(pixel), true) : details.hide()));
  fill(under, backgroundSwitch(viewer));
}

function item(store, row) {
  const { id, job } = store.survey;
  const { pictures, images } = store.result;
  // An image's last pictures are those of its rows; a sheet of cards has an overview before them.
  const later = job === "cards" ? store.rows.filter((each) => each.image === row.image && each.card > row.card).length : 0;
  const picture = h("img", { src: `/api${store.path}/pictures/${pictures.lastIndexOf(row.image) - later}`, loading: "lazy", alt: "" });
  const enlarge = () => inViewer(fileName(row.image), images[row.image_number], id);
  return h(`article.card.photo.${job}`,
    h("figure", h("button", { onclick: enlarge, "aria-label": `Enlarge ${fileName(row.image)}` }, picture),
      h("figcaption.hint", [fileName(row.image), CAPTIONS[job]].filter(Boolean).join(" · "))),
    h(".stack.tight", DESCRIBERS[job](store, row)));
}

async function allRows(store) {
  const rows = [];
  while (rows.length < store.result.rows) {
    const page = await get(`${store.path}/rows`, { start: rows.length, count: 5000 });
    if (!page.rows.length) break;
    rows.push(...page.rows);
  }
  return rows;
}

async function photoList(store) {
  const [list, drawn] = [h(`.photos.${store.survey.job === "spray" ? "small" : ""}`), new Map()];
  let shown = PAGE;
  const more = button("Show more", () => {
    shown += PAGE;
    draw();
  });
  // Only what has changed is made again, so that the page keeps its place and its focus.
  function draw() {
    for (const row of store.rows.slice(0, shown)) {
      const [state, old] = [JSON.stringify([row, store.result.legend]), drawn.get(row.key)];
      if (old?.state === state) continue;
      const element = item(store, row);
      old ? old.element.lastChild.replaceWith(element.lastChild) : list.append(element);
      drawn.set(row.key, { state, element: old?.element ?? element });
    }
    more.hidden = shown >= store.rows.length;
  }
  async function load() {
    store.rows = await allRows(store);
    draw();
  }
  await load();
  store.on("change", load);
  const none = empty(badge("cards"), "No card was found", "Lay the cards apart on a plain background, and photograph them from straight above.");
  return store.rows.length ? [list, more] : h(".card", none);
}

const joined = (store) =>
  h("article.card.photo.stitch", h("img", { src: `/api${store.path}/pictures/0`, alt: "The joined picture" }),
    h("p.soft", "Download it as PNG, and give that to any job."));

export async function galleryPage(store, { put }) {
  const { job, farm } = store.survey;
  const actions = h(".row",
    store.job.camera && link(job === "leaves" ? "Another leaf" : "More cards", `#/new/${job}?${new URLSearchParams({ farm })}`, { symbol: "camera" }),
    store.result.on_earth && button("Show on the map", () => photoMap(store), { symbol: "map" }));
  const content = job === "stitch" ? joined(store) : [actions.childElementCount > 0 && actions, await photoList(store)];
  const steps = ["undo", "redo"].map((name) => button(name === "undo" ? "Undo" : "Redo", () => store.send(name), { symbol: name, name }));
  const enable = () => steps.forEach((each) => (each.disabled = !store.survey[each.name]));
  enable();
  store.on("change", enable);
  // On a phone, the totals of a long list go above it.
  put(h(store.result.rows > 3 ? ".survey.long" : ".survey", bar(store), h("main.gallery", content),
    panel(store, [summary(store), store.result.rows > 1 && slider(store), tables(store)], store.job.teaching && teaching(store, h(".row", steps)))));
}
