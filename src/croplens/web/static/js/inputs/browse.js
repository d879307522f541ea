// Picking what is in the workspace already.
import { about, get } from "../api.js";
import { ask } from "../dialogs.js";
import { button, fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { bytes } from "../words.js";
import { suffixOf } from "./uploads.js";

/** Resolves to the chosen entries. */
export async function browse({ suffixes, many, folders }) {
  const [chosen, place, list] = [new Map(), h(".row"), h(".browse")];

  function line(entry) {
    const isFolder = entry.bytes === null;
    const box = h("input", { type: "checkbox", checked: chosen.has(entry.path), "aria-label": entry.name });
    box.onchange = () => {
      if (!many) chosen.clear();
      if (!many) list.querySelectorAll("input").forEach((other) => other === box || (other.checked = false));
      box.checked ? chosen.set(entry.path, entry) : chosen.delete(entry.path);
    };
    return isFolder
      ? h(".entry", folders && box, button(entry.name, () => open(entry.path), { symbol: "folder", kind: "quiet" }))
      : h("label.entry", box, icon("file"), h("span.grow.clip", entry.name), h("span.hint", bytes(entry.bytes)));
  }

  async function open(folder) {
    const { entries, more } = await get("/files", { folder });
    const usable = entries.filter((entry) => entry.bytes === null || suffixes.includes(suffixOf(entry.name)));
    const up = () => open(folder.split("/").slice(0, -1).join("/"));
    fill(place, button("Up", up, { symbol: "back", kind: "square", disabled: !folder }), h("span.grow.clip", folder || "Workspace"));
    fill(list, usable.map(line), !usable.length && h(".empty", h("p", "Nothing here can be used for this.")),
      more > 0 && h(".entry.hint", `And ${more} more. Choose the whole folder to take them all.`));
  }

  await open("");
  const hint = h("p.hint", `Large files need no upload: copy them into ${about.workspace}, and they appear here.`);
  return (await ask("From the workspace", [place, list, hint], "Choose", () => [...chosen.values()])) ?? [];
}
