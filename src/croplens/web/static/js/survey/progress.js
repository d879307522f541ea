// A bar with what is being done, and a way to stop it.
import { post } from "../api.js";
import { button, h } from "../dom.js";
import { percent } from "../words.js";

export function progressOf(survey) {
  const [bar, doing, done] = [h("progress", { "aria-label": "Progress" }), h("span.grow"), h("b")];
  const cancel = button("Cancel", () => post(`/surveys/${survey}/cancel`));
  return {
    element: h(".progress.stack.tight", bar, h(".row.hint", doing, done), cancel),
    show(task) {
      bar.value = task.share ?? 0;
      doing.textContent = (task.doing ?? "").replace(/\S*\//, "").replace(/^Training:.*/, "Learning");
      done.textContent = percent(bar.value);
    },
  };
}
