// A survey's result as the server last gave it. Every change goes to the server first.
import { about, get, patch, post } from "../api.js";

export class Store extends EventTarget {
  #queue = Promise.resolve();

  static async open(id, signal) {
    const store = Object.assign(new Store(), { path: `/surveys/${id}`, signal });
    await store.refresh();
    store.least = store.survey.least;
    return store;
  }

  get survey() {
    return this.result.survey;
  }

  get job() {
    return about.jobs[this.survey.job];
  }

  /** Whether there is no model yet, so that all there is to see is what the user marks. */
  get untaught() {
    return this.job.teaching === "must" && !this.survey.model;
  }

  /** Events are "change", for the result, and "least", while the slider moves. */
  on(name, listener) {
    this.addEventListener(name, listener, { signal: this.signal });
  }

  async refresh() {
    this.result = await get(`${this.path}/result`);
    this.dispatchEvent(new Event("change"));
  }

  /** One at a time, so that undo follows the order in which things were done. */
  #inTurn(request) {
    const done = this.#queue.then(request).finally(() => this.refresh());
    this.#queue = done.catch(() => {});
    return done;
  }

  send(action, body) {
    return this.#inTurn(() => post(`${this.path}/${action}`, body));
  }

  edit(...changes) {
    return this.send("edits", { changes });
  }

  change(values) {
    return this.#inTurn(() => patch(this.path, values));
  }

  preview(least) {
    this.least = least;
    this.dispatchEvent(new Event("least"));
  }
}
