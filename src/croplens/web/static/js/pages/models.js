// The models that were taught or brought in.
import { get, patch, post, remove } from "../api.js";
import { ask, askName } from "../dialogs.js";
import { badge, button, empty, h, link } from "../dom.js";
import { FileField } from "../inputs/files.js";
import { JOBS, day, percent } from "../words.js";
import { backLink, framed } from "./frame.js";

function entry(model, reload) {
  const path = `/models/${model.id}`;
  async function rename() {
    const name = await askName("Rename the model", "", model.name);
    if (name) await patch(path, { name }).then(reload);
  }
  const discard = () => ask("Delete this model?", h("p", `“${model.name}” cannot be brought back.`), "Delete", () => remove(path).then(reload), "danger");
  const score = model.scores?.after;
  const facts = [JOBS[model.job].kind, day(model.date), typeof score === "number" && `${model.scores.measure} ${percent(score)}`];
  return h(".entry", badge(model.job),
    h(".grow", h("b.clip", model.name), h(".hint", facts.filter(Boolean).join(" · "))),
    h("", button("Rename", rename, { symbol: "pencil", kind: "quiet.square" }),
      link("Download", `/api${path}/file`, { symbol: "download", kind: "quiet.square", download: "" }),
      button("Delete", discard, { symbol: "bin", kind: "quiet.square" })));
}

export async function modelsPage({ put, signal, reload }) {
  const models = (await get("/models")).filter((model) => model.kept);
  function bringIn() {
    const file = new FileField({ kind: "model", label: "Model file", hint: "An .onnx file made by CropLens" }, signal);
    ask("Add a model", file.element, "Add", async () => {
      if (!(await file.value())) throw new Error("choose a file first");
      await post("/models", { file: await file.value() }).then(reload);
    });
  }
  document.title = "Models · CropLens";
  put(framed(h("main.page.narrow",
    backLink(),
    h(".hero", h("", h("h1", "Your models"), h("p", "Choose one when you start a survey.")), button("Add a model", bringIn, { symbol: "plus" })),
    models.length
      ? h(".card.list", models.map((model) => entry(model, reload)))
      : h(".card", empty(badge("model", "stitch"), "None yet", "Correct a survey and press Teach; the models that you keep appear here. Trees and leaves also work without one.")))));
}
