// The panel beside a result, with its two tabs.
import { isBusy } from "../api.js";
import { h } from "../dom.js";

/** `switched` is told whether the user is now correcting. */
export function panel(store, results, teaching, switched = () => {}) {
  if (!store.job.teaching) return h("aside.panel", results);
  const pages = [h("", { role: "tabpanel" }, results), h("", { role: "tabpanel" }, teaching)];
  const tabs = ["Results", "Correct and teach"].map((title, n) => h("button", { role: "tab", onclick: () => open(n) }, title));
  function open(chosen) {
    tabs.forEach((tab, n) => {
      tab.ariaSelected = String(n === chosen);
      pages[n].hidden = n !== chosen;
    });
    switched(chosen === 1);
  }
  open(store.untaught || store.survey.new_model || isBusy(store.survey.lesson) ? 1 : 0);
  return h("aside.panel", h(".tabs", { role: "tablist" }, tabs), pages);
}
