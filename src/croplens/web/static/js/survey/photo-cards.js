// What is said about one leaf, one card or one thermal frame.
import { button, h, notice } from "../dom.js";
import { capital, figure, fileName, message, named, percent } from "../words.js";
import { facts } from "./figures.js";
import { labelChooser } from "./labels.js";

const KINDS = { sprayed: "good", missed: "bad", borderline: "warn", healthy: "good",  serious: "bad" };
const SEVERITIES = { healthy: "no lesions", general: "moderate", serious: "serious" };
const VERDICTS = {
  sprayed: "Enough spray landed here.",
  missed: "Too little spray landed here.",
  borderline: "This card is too close to call. Lay another here next time.",
};
const CARD_FIGURES = ["coverage_percent", "stains_per_cm2", "deposit_ul_cm2", "dv50_um", "relative_span", "droplet_class"];

const pill = (words, kind = KINDS[words] ?? "warn") => h(`span.pill.${kind}`, capital(words));
const flags = (row) => row.flags?.split("; ").map((flag) => notice(message(flag), "warn"));
const sureness = (row) => (row.corrected ? pill(`${row.corrected} by you`, "good") : row.confidence !== null && pill(`${percent(row.confidence)} sure`, ""));
const relabel = (store, row, label) => store.edit({ key: row.key, label });

/** The engine's advice is one text, whose parts begin with these words. */
function advice(text) {
  const [first, ...parts] = text.split(/ (Look-alikes|What to do): /);
  const titled = parts.flatMap((part, n) => (n % 2 ? [h("p.advice", h("b", `${parts[n - 1]}. `), part)] : []));
  return [h("p.advice", parts.length ? first.replace(/^.*?\. /, "") : first), titled.reverse()];
}

function leaf(store, row) {
  const known = row.label !== "unknown";
  return [
    h("h2", known ? named(row.label) : "Not recognised"),
    h(".row",
      row.severity && pill(`${SEVERITIES[row.severity]}, grade ${row.grade}`, KINDS[row.severity] ?? "warn"),
      row.lesion_percent > 0 && pill(`lesions on ${figure(row.lesion_percent)}% of the leaf`, ""),
      (known || row.corrected) && sureness(row)),
    row.advice && advice(row.advice),
    !known && h("p.hint", `The nearest that it knows: ${named(row.best_guess)}.`),
    known && flags(row),
    row.search_url && h("a.advice", { href: row.search_url, target: "_blank", rel: "noreferrer" }, "Search the web for treatment"),
    h(".row",
      labelChooser(store, row.label, (label) => relabel(store, row, label), `What ${fileName(row.image)} shows`),
      button("That is right", () => relabel(store, row, row.label), { symbol: "tick", disabled: Boolean(row.corrected) })),
  ];
}

const card = (store, row) => [
  h(".row", h("h2", `Card ${row.card}`), row.verdict && pill(row.verdict), row.stain_verdict && pill(`stains: ${row.stain_verdict}`, KINDS[row.stain_verdict] ?? "")),
  h("p.advice", VERDICTS[row.verdict] ?? "For a verdict, give the spray rate and the card's size when you start."),
  facts(CARD_FIGURES.filter((name) => row[name] !== null).map((name) => [name, row[name]]), store.result.headings),
  flags(row),
];

const frame = (store, row) => [
  h(".row.apart", h("h2", named(row.label)), row.canopy_c !== null && h("span.hint", `${figure(row.canopy_c)} °C`)),
  !store.untaught && h(".row", sureness(row), row.flags && h("span.hint", capital(row.flags))),
  h(".row", ["sprayed", "missed"].map((label) =>
    button(named(label), () => relabel(store, row, label), { "aria-pressed": Boolean(row.corrected) && row.label === label }))),
];

export const DESCRIBERS = { leaves: leaf, cards: card, spray: frame };
export const CAPTIONS = { leaves: "Lesions outlined, and what decided the name", cards: "Stains outlined" };
