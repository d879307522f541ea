// The steps from corrections to a better model.
import { about, isBusy, patch, post, remove, watch } from "../api.js";
import { ask } from "../dialogs.js";
import { button, fill, h, notice, select, swatch, toast } from "../dom.js";
import { icon } from "../icons.js";
import { FileField } from "../inputs/files.js";
import { JOBS, figure, message, named, percent, some } from "../words.js";
import { live, pairs } from "./figures.js";
import { progressOf } from "./progress.js";

const MARKING = {
  trees: ["Correct a patch", "Zoom in to about 30 trees. Add those that are missing, and move or delete the wrong ones."],
  heads: ["Circle the heads", "Zoom in to about 30 heads, and mark every one. After a few, Propose finds more like them."],
  crops: ["Outline fields that you know", "Name a crop, then outline two or more fields of it. Add roads and bare soil as classes too."],
  leaves: ["Confirm or correct the names", "Say under each photo what it shows. Five photos of a kind are enough to start."],
  spray: ["Mark canopies that you are sure of", "Mark about 30 as sprayed or missed, some of each, from your cards or from a look at the leaves."],
};
const EFFORTS = {
  trees: [["", "Usual: about a minute"], ["5", "Thorough: 5 minutes"]],
  heads: [["", "Usual: 3 minutes"], ["1", "Quick: 1 minute"], ["10", "Thorough: 10 minutes"]],
};
const STOPPED = { interrupted: "The last lesson was interrupted when CropLens stopped. Your corrections are all here." };

const step = (number, title) => h("h3.step", h("i", number), title);

function importLabels(store) {
  const files = new FileField({ kind: "labels", label: "Label files", hint: "A map layer, LabelMe, COCO, YOLO, VOC, masks or a CSV" }, store.signal);
  ask("Import labels", files.element, "Import", async () => {
    const { marks } = await store.send("labels", { files: await files.value() });
    toast(`Imported ${some(marks, "marks")}.`);
  });
}

function decision(store, model) {
  const { measure, before, after, held_out, note, warning } = model.scores;
  const trend = after === null || before === null ? "" : Math.round(100 * after) - Math.round(100 * before);
  const score = (title, value, kind = "") => h(`.${kind}`, h("span.hint", title), h("b", value === null ? "–" : percent(value)));
  const again = async () => (location.hash = `#/survey/${(await post(`${store.path}/again`, { model: model.id })).id}`);
  const then = (request, said) => async () => {
    await request();
    await store.refresh();
    toast(said);
  };
  return [
    h(".scores", score(store.untaught ? "No model yet" : "Before", before), icon("onward"), score("After", after, trend < 0 ? "bad" : "good")),
    after !== null && h("p.hint", `${measure} on ${held_out} that were held out from the lesson; 100% is perfect. `, note),
    warning && notice(warning, "warn"),
    trend < 0 && notice("It did worse than before. Correct another patch and teach again, or discard it.", "warn"),
    button("Keep it and run again", again, { symbol: "play", kind: trend < 0 || warning ? "large" : "primary.large" }),
    h(".row",
      button("Just keep it", then(() => patch(`/models/${model.id}`, { kept: true }), "Kept under Models."), { kind: "grow" }),
      button("Discard it", then(() => remove(`/models/${model.id}`), "Discarded."), { kind: "grow.danger" })),
  ];
}

function lesson(store, number) {
  const [element, progress, job] = [h("section"), progressOf(store.survey.id), store.survey.job];
  const effort = EFFORTS[job] && select(EFFORTS[job], { "aria-label": "Time for the lesson" });
  const teach = () => store.send("teach", effort?.value ? { minutes: Number(effort.value) } : {});
  let [watching, shown] = [false, ""];

  async function draw() {
    const { lesson: task, new_model: model } = store.survey;
    const state = JSON.stringify([task?.state, task?.error, model?.id]);
    if (state === shown || watching) return;
    shown = state;
    if (isBusy(task)) {
      fill(element, step(number, "Teaching"), progress.element);
      watching = true;
      const ended = await watch(store.survey, "lesson", store.signal, progress.show).finally(() => (watching = false));
      if (ended) await store.refresh();
      return ended && element.scrollIntoView({ block: "nearest" });
    }
    const problem = task?.error ? message(task.error) : STOPPED[task?.state];
    const lacksTorch = effort && !about.has_torch;
    fill(element, step(number, model ? "Keep the new model?" : "Teach"),
      model ? decision(store, model) : h("p.soft", "Part of your marks is held out, to show whether the new model is better. You decide whether to keep it."),
      problem && notice(problem, task.error ? "bad" : "warn"),
      lacksTorch && notice("Teaching this needs the training extra. In CropLens's folder, run: pip install '.[train]'", "warn"),
      !model && effort,
      button(model ? "Teach again" : "Teach", teach, { symbol: "model", kind: model ? "quiet" : "primary.large", disabled: lacksTorch }));
  }
  draw();
  store.on("change", draw);
  return element;
}

/** `extra` goes into the first step. */
export function teaching(store, extra) {
  const { job } = store.survey;
  const needsChecking = job in EFFORTS;
  const tally = live(store, ".stack", ({ vouched_for: counts, legend }) =>
    Object.keys(counts).length > 0 && pairs(Object.entries(counts).map(([label, count]) => [[swatch(legend[label]), named(label)], figure(count)])));
  const checked = live(store, ".row", ({ checked_areas: areas, vouched_for: counts }) => {
    const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
    return areas ? h("span.pill.good", icon("tick"), `${some(areas, "areas")} checked · ${some(total, JOBS[job].things)}`) : h("span.pill", "Nothing is checked yet");
  });
  return [
    h("section", step(1, MARKING[job][0]), h("p.soft", MARKING[job][1]), extra, !needsChecking && tally,
      ["trees", "heads", "crops"].includes(job) && h(".row", button("Import labels", () => importLabels(store), { symbol: "upload" }))),
    needsChecking && h("section", step(2, "Mark it as checked"),
      h("p.soft", "With the Checked tool, drag a box around the patch. Only checked ground is learnt from."), checked),
    lesson(store, needsChecking ? 3 : 2),
  ];
}
