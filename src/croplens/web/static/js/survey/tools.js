// The tools for correcting a map.
import { button, fill, h, toast } from "../dom.js";
import { Editing } from "../map/editing.js";
import { JOBS, some } from "../words.js";
import { labelChooser, newLabel } from "./labels.js";

const TOOLS = {
  pointer: ["Select", "Click something to move, reshape, rename or delete it."],
  box: ["Box", "Drag a box around it, or tap for one of the usual size."],
  circle: ["Circle", "Drag from its middle to its edge, or tap for one of the usual size."],
  outline: ["Outline", "Click around it, and then on the first point again."],
  checked: ["Checked", "Drag a box around ground on which everything is right."],
};
const FOR_JOB = {
  trees: ["pointer", "box", "outline", "checked"],
  heads: ["pointer", "circle", "outline", "checked"],
  crops: ["pointer", "outline", "box", "checked"],
  spray: ["pointer"],
};

export class Tools {
  element = h(".float.tools", { hidden: true, role: "toolbar", "aria-label": "Tools" });
  tip = h("p.float.tip", { hidden: true });
  chooser = h(".stack");
  #tool = "pointer";

  constructor(store, deleteSelected) {
    this.store = store;
    const { job } = store.survey;
    this.label = { trees: Object.keys(store.result.legend)[0], heads: "head" }[job];
    this.buttons = FOR_JOB[job].map((name) => button(TOOLS[name][0], () => this.use(name), { symbol: name, kind: "quiet", name }));
    this.steps = ["undo", "redo"].map((name) => button(name === "undo" ? "Undo" : "Redo", () => this.#step(name), { symbol: name, kind: "quiet.square", name }));
    const propose = ["trees", "heads"].includes(job) && button("Propose", () => this.#propose(), { symbol: "spark", kind: "quiet" });
    fill(this.element, this.buttons, h("hr"), propose, this.steps);
    this.#draw();
    store.on("change", () => this.#draw());
    addEventListener("keydown", (event) => {
      if (this.element.hidden || document.querySelector("dialog") || event.target.matches("input")) return;
      const key = event.key.toLowerCase();
      if ((event.ctrlKey || event.metaKey) && ["z", "y"].includes(key)) this.#step(key === "y" || event.shiftKey ? "redo" : "undo");
      else if (key === "escape") this.use("pointer");
      else if (["delete", "backspace"].includes(key)) deleteSelected();
    }, { signal: store.signal });
  }

  get isOpen() {
    return !this.element.hidden;
  }

  get isDrawing() {
    return this.isOpen && this.#tool !== "pointer";
  }

  attach(viewer, shapes) {
    [this.viewer, this.shapes] = [viewer, shapes];
    this.editing = new Editing(viewer, shapes, (outline) => this.#add(outline), (row, outline) =>
      this.store.edit({ key: row.key, label: this.#labelAfterMoving(row), outline }));
    this.use(this.#tool);
  }

  open(isOpen) {
    this.element.hidden = this.tip.hidden = !isOpen;
    this.use(isOpen && this.store.survey.job === "crops" && !this.store.result.rows ? "outline" : "pointer");
  }

  use(name) {
    this.#tool = name;
    this.buttons.forEach((each) => (each.ariaPressed = String(each.name === name)));
    this.tip.textContent = this.store.survey.job === "spray" ? "Click a tree to mark it as sprayed or missed." : TOOLS[name][1];
    this.editing?.use(this.isOpen && this.store.survey.job !== "spray" ? name : null);
  }

  #draw() {
    const { job } = this.store.survey;
    this.steps.forEach((each) => (each.disabled = !this.store.survey[each.name]));
    if (!["trees", "crops"].includes(job)) return;
    const choose = (label) => {
      this.label = label;
      this.#draw();
    };
    fill(this.chooser, h("label.field", "What you draw is", labelChooser(this.store, this.label, choose, "What you draw is")));
  }

  /** A head is graded again by its new outline. */
  #labelAfterMoving(row) {
    return this.store.survey.job === "heads" && row.kind === "object" ? "head" : row.label;
  }

  async #add(outline) {
    const label = this.#tool === "checked" ? "checked" : (this.label ??= await newLabel(this.store));
    if (label) await this.store.edit({ image: this.viewer.image.number, label, outline });
    else await this.shapes.load();
  }

  async #step(name) {
    if (this.store.survey[name]) await this.store.send(name);
  }

  async #propose() {
    const { added } = await this.store.send("proposals", { image: this.viewer.image.number, box: this.viewer.box() });
    toast(added ? `Added ${some(added, JOBS[this.store.survey.job].things)}. Look them over; Undo takes them all back.` : "Nothing more in view looks like the examples.");
  }
}
