// Figures and the engine's messages as a grower reads them.
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const named = (label) => capital(String(label).replaceAll("_", " "));
export const percent = (share) => `${Math.round(100 * share)}%`;
export const fileName = (path) => path.split("/").at(-1);
export const some = (count, things) => `${figure(count)} ${count === 1 ? things.replace(/ies$/, "y").replace(/s$/, "") : things}`;
export const day = (date) => new Date(`${date}T12:00`).toLocaleDateString(undefined, { dateStyle: "medium" });

export function figure(value, name = "") {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (name === "image") return fileName(value);
  if (typeof value !== "number") return /label|disease|verdict/.test(name) ? named(value) : String(value);
  if (["lon", "lat"].includes(name)) return value.toFixed(6);
  if (/^(score|confidence|purity)$|accuracy$/.test(name)) return percent(value);
  return value.toLocaleString(undefined, Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

export function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(count || 1) / 3), 3);
  return `${figure(count / 1000 ** power)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

const OPTIONS = {
  gsd: "the centimetres a pixel", "camera-height": "the camera height", rate: "the spray rate",
  threshold: "the passing deposit", dpi: "the scanner resolution", "card-size": "the card size",
  trees: "a tree count", size: "the diameters to harvest", crs: "the coordinate system",
  bands: "the bands", rates: "the rates", elsewhere: "the rate elsewhere", buffer: "the distance to keep",
  exclude: "the no-spray zones", boundary: "boundary", swath: "swath", blocks: "block boundaries",
  height: "a height model", multispectral: "a multispectral mosaic",
};

/** The engine also serves the command line, so its messages name options and whole paths. */
export function message(text) {
  const plain = text
    .replace(/For a one-minute lesson,.*--examples`\./, "Correct a patch of about 30 trees, and teach it.")
    .replace(/[;,] (say|or say|name) [^;.]*with --[a-z-]+/g, "")
    .replace(/--([a-z-]+)/g, (whole, option) => OPTIONS[option] ?? whole)
    .replace(/uploads\/[0-9a-f-]+\/|croplens-data\/\S*\//g, "")
    .replace(/(not an image|GIS layer) \(.*\)$/, "$1")
    .replace(/`/g, "");
  const sentence = /^\S+\.\w+[:,]/.test(plain) ? plain : capital(plain);
  return /[.!?)]$/.test(sentence) ? sentence : `${sentence}.`;
}

/** For each job: what its surveys are called, its main figures by preference, and its verb. */
export const JOBS = {
  trees: { kind: "Tree count", lead: { count: "trees" }, start: "Count the trees", things: "trees" },
  leaves: { kind: "Leaf check", lead: { photos: "photos" }, start: "Examine", things: "photos" },
  crops: { kind: "Crop map", lead: { area_ha: "hectares", fields: "fields", patches: "patches" }, start: "Open the map", things: "fields" },
  heads: { kind: "Heads", lead: { count: "heads" }, start: "Open the map", things: "heads" },
  cards: { kind: "Spray cards", lead: { cards: "cards" }, start: "Measure the cards", things: "cards" },
  spray: { kind: "Spray check", lead: { trees: "trees", frames: "frames" }, start: "Check the spray", things: "canopies" },
  stitch: { kind: "Joined photos", lead: { photos: "photos" }, start: "Join the photos", things: "photos" },
};

/** The name of the figure that says most, and its unit. */
export const leadOf = (job, headlines) =>
  Object.entries(JOBS[job].lead).find(([name]) => typeof headlines[name] === "number") ?? [];
