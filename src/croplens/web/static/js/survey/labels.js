// Choosing a class, or naming a new one.
import { askName } from "../dialogs.js";
import { select } from "../dom.js";
import { named } from "../words.js";

const NEW = "\n"; // no class can have this name
const HINTS = { leaves: "As crop_disease, crop_healthy or pest_name, such as peach_leaf_curl" };

export function labelChooser(store, current, chosen, title = "Class") {
  const { job } = store.survey;
  const labels = [...new Set([...Object.keys(store.result.legend), ...(job === "leaves" ? ["unknown"] : []), current])].filter(Boolean);
  const choices = [...(current ? [] : [["", "Choose…"]]), ...labels.map((label) => [label, named(label)])];
  if (!["spray", "heads"].includes(job)) choices.push([NEW, job === "crops" ? "A new crop…" : "A new class…"]);
  const chooser = select(choices, { value: current ?? "", "aria-label": title });
  chooser.onchange = async () => {
    const label = chooser.value === NEW ? await newLabel(store) : chooser.value;
    if (label) await chosen(label);
    else chooser.value = current ?? "";
  };
  return chooser;
}

export async function newLabel(store) {
  const { job } = store.survey;
  const typed = await askName(job === "crops" ? "Which crop is it?" : "A new class", HINTS[job]);
  const label = typed && (job === "leaves" ? typed.toLowerCase().replace(/\s+/g, "_") : typed);
  if (label?.toLowerCase() === "checked") throw new Error("that word is kept for checked areas");
  return Object.keys(store.result.legend).find((known) => known.toLowerCase() === label?.toLowerCase()) ?? label;
}
