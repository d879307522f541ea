// The totals of a result.
import { fill, h, notice, swatch } from "../dom.js";
import { figure, leadOf, message, named, percent, some } from "../words.js";

const SAID_ELSEWHERE = new Set(["count_low", "count_high", "reliable", "label", "p_value", "validated_by", "spread_model", "beats_baseline"]);
const MOST_FACTS = 6;
const MOST_FAILURES = 5;

export const facts = (pairs, headings) =>
  h("dl.facts", pairs.map(([name, value]) => h("", h("dt", headings[name]), h("dd", figure(value, name)))));

export const pairs = (lines) => h("dl.pairs", lines.map(([name, value]) => [h("dt", name), h("dd", value)]));

export function table(rows, headings) {
  const names = Object.keys(rows[0]).filter((name) => rows.some((row) => row[name] !== null));
  return h(".scroll", h("table",
    h("tr", names.map((name) => h("th", headings[name]))),
    rows.map((row) => h("tr", names.map((name) => h("td", figure(row[name], name)))))));
}

function headlines({ headlines: all, headings, survey, classes: counted }) {
  const [lead, unit] = leadOf(survey.job, all);
  const isListed = (name) => SAID_ELSEWHERE.has(name) || (name in counted && Object.keys(counted).length > 1);
  const rest = Object.entries(all).filter(([name, value]) => name !== lead && value !== null && !isListed(name));
  return [
    lead && h("p.lead", h("b", figure(all[lead])), h("span", some(all[lead], unit).split(" ").at(-1))),
    all.count_high > all.count_low && h("p.hint", `The true count is likely between ${figure(all.count_low)} and ${figure(all.count_high)}.`),
    rest.length > 0 && facts(rest.slice(0, MOST_FACTS), headings),
    rest.length > MOST_FACTS && h("details", h("summary", "More figures"), facts(rest.slice(MOST_FACTS), headings)),
  ];
}

function classes({ classes: all, legend }) {
  const amount = (each) => ("count" in each ? figure(each.count) : [each.area_ha && `${figure(each.area_ha)} ha`, `${figure(each.share_percent)}%`].filter(Boolean).join(" · "));
  return Object.keys(all).length > 1 && pairs(Object.entries(all).map(([label, each]) => [[swatch(legend[label]), named(label)], amount(each)]));
}

export function warnings({ notes, failures }) {
  const more = failures.length - MOST_FAILURES;
  const lines = failures.slice(0, MOST_FAILURES).map((each) => message(`${each.image}: ${each.reason}`));
  return [
    failures.length > 0 && notice([`${some(failures.length, "images")} could not be read:`, ...lines, ...(more > 0 ? [`And ${more} more.`] : [])].join("\n"), "bad"),
    notes.map((note) => notice(message(note), /^(Corrected by hand|Only what is|This orchard is)/.test(note) ? "" : "warn")),
  ];
}

/** An element that is drawn again whenever the result changes. */
export function live(store, selector, draw) {
  const element = h(selector, draw(store.result));
  store.on("change", () => fill(element, draw(store.result)));
  return element;
}

export const summary = (store) => live(store, "section", (result) => [headlines(result), classes(result), warnings(result)]);

export const tables = (store) => live(store, "", ({ tables: all, table_lengths, headings, has_shapes }) =>
  Object.entries(all)
    .filter(([name, rows]) => name !== "by_image" || (has_shapes && rows.length > 1))
    .map(([name, rows]) => h("section", h("h3", headings[name]), table(rows, headings),
      table_lengths[name] > rows.length && h("p.hint", `The first ${rows.length} of ${figure(table_lengths[name])}. The downloads have them all.`))));

export function slider(store) {
  const { certainty } = store.result;
  if (!certainty) return null;
  const lowest = Math.min(Math.floor(100 * certainty.lowest), 90);
  const [value, range] = [h("b"), h("input", { type: "range", min: lowest, max: 100, value: 100 * store.least, "aria-label": "Confidence" })];
  const least = () => (range.valueAsNumber > lowest ? range.valueAsNumber / 100 : 0);
  const say = () => (value.textContent = least() ? `${percent(least())} or more` : "Everything");
  say();
  range.oninput = () => {
    say();
    store.preview(least());
  };
  range.onchange = () => store.change({ least: least() });
  const fate = certainty.column === "score" ? "left out of the totals and downloads" : "counted as unknown";
  return h("section", h(".row.apart", h("h3", "Confidence"), h("span.hint", value)), range, h("p.hint", `What is less sure is ${fate}.`));
}
