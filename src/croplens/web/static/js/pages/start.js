// The start page: the jobs, the demo and earlier surveys.
import { about, get, isBusy, pause, post } from "../api.js";
import { badge, button, empty, fill, h } from "../dom.js";
import { JOBS, day, leadOf, percent, some } from "../words.js";
import { framed } from "./frame.js";

const STOPPED = { failed: ["bad", "Failed"], cancelled: ["", "Cancelled"], interrupted: ["warn", "Interrupted"] };

function outcome({ job, run, lesson, model, new_model, headlines }) {
  if (isBusy(run)) return h("span.pill.good", run.state === "queued" ? "Waiting" : `Working, ${percent(run.share)}`);
  if (STOPPED[run.state]) return h(`span.pill.${STOPPED[run.state][0]}`, STOPPED[run.state][1]);
  if (isBusy(lesson)) return h("span.pill.good", "Learning");
  if (new_model) return h("span.pill.good", "New model");
  if (about.jobs[job].teaching === "must" && !model) return h("span.pill.warn", "To be taught");
  const [name, unit] = leadOf(job, headlines);
  return name && h("span.outcome", some(headlines[name], unit));
}

const entry = (survey) =>
  h("a.entry", { href: `#/survey/${survey.id}` }, badge(survey.job),
    h(".grow", h("b.clip", survey.name),
      h(".hint.clip", [day(survey.date), JOBS[survey.job].kind, survey.model && "your model"].filter(Boolean).join(" · "))),
    outcome(survey));

function byFarm(surveys) {
  if (!surveys.length) {
    return h(".card", empty(badge("map", "stitch"), "No surveys yet", "Choose a job above, or try the demo. What you find is kept here, by farm and date."));
  }
  return [...new Set(surveys.map((survey) => survey.farm))].map((farm) =>
    h("section.card.list", h("h3", farm || "No farm given"), surveys.filter((survey) => survey.farm === farm).map(entry)));
}

const jobCard = ([name, job]) =>
  h("a.card.job", { href: `#/new/${name}` }, badge(name), h("", h("h2", job.title), h("p", job.about)));

async function demo() {
  location.hash = `#/survey/${(await post("/demo")).id}`;
}

export async function startPage({ put, signal }) {
  let surveys = await get("/surveys");
  const list = h(".stack", byFarm(surveys));
  const { stitch, ...jobs } = about.jobs;
  put(framed(h("main.page",
    h(".hero",
      h("", h("h1", "What do you want to know?"), h("p", "Your images stay on this computer, and no internet is needed.")),
      button("Try the demo", demo, { symbol: "play", kind: "primary.large" })),
    h(".jobs", Object.entries(jobs).map(jobCard)),
    h("p.hint", "Photos that overlap? ", h("a", { href: "#/new/stitch" }, stitch.title), " first."),
    h("h2", "Your surveys"),
    list,
    h("footer.hint", `CropLens ${about.version} · Everything is kept in ${about.workspace}`))));
  while (surveys.some((survey) => isBusy(survey.run) || isBusy(survey.lesson))) {
    await pause(1500);
    if (signal.aborted) return;
    fill(list, byFarm((surveys = await get("/surveys"))));
  }
}
