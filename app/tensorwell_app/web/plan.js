// The plan's table, and the preview of the tensor that is chosen in it.

import { cutOf, diagram } from "./diagram.js";
import { byId, byteSize, count, h, pager, shapeText, table } from "./dom.js";
import { sample } from "./sample.js";

const PAGE = 100;

function specOf({ tensors }, name) {
  const isParts = (spec) => spec.split !== undefined && spec.split.take === undefined;
  const whole = name.slice(0, name.lastIndexOf("."));
  return tensors.find((spec) => spec.name === name && !isParts(spec))
    ?? tensors.find((spec) => spec.name === whole);
}

export class PlanView {
  #previewing;
  #chosen;

  constructor(schema, dtypes) {
    Object.assign(this, { schema, dtypes });
  }

  show(plan) {
    const { tensors, size, request } = plan;
    const seed = request.seed === undefined ? "" : `, seed ${request.seed}`;
    const counted = `${count(tensors.length)} tensor${tensors.length === 1 ? "" : "s"}`;
    byId("summary").textContent = `${counted}, ${byteSize(size)}, on ${request.device}${seed}`;
    const index = Math.max(tensors.findIndex(({ name }) => name === this.#chosen), 0);
    this.#preview(plan, tensors[index]);
    this.#list(plan, index - (index % PAGE));
  }

  #list(plan, first) {
    const rows = plan.tensors.slice(first, first + PAGE).map((tensor) => {
      const onclick = ({ currentTarget }) => {
        byId("plan").querySelector("[aria-pressed=true]")?.setAttribute("aria-pressed", "false");
        currentTarget.ariaPressed = true;
        this.#preview(plan, tensor);
      };
      const pressed = String(tensor.name === this.#chosen);
      const name = h("button", { class: "plain mono", "aria-pressed": pressed, onclick }, tensor.name);
      return [name, tensor.dtype, shapeText(tensor.shape), byteSize(tensor.length)];
    });
    const pages = pager(first, PAGE, plan.tensors.length, (to) => this.#list(plan, to));
    byId("plan").replaceChildren(table(["name", "dtype", "shape", "size"], rows), ...pages);
  }

  #preview(plan, tensor) {
    this.#chosen = tensor.name;
    this.#previewing?.abort();
    const { signal } = (this.#previewing = new AbortController());
    const spec = specOf(plan.request, tensor.name);
    const fill = async (id, what, made) => {
      byId(id).classList.add("stale");
      const nodes = await made.catch((error) => [h("p", { class: "notice" }, `No ${what}: ${error.message}`)]);
      if (signal.aborted) return;
      byId(id).replaceChildren(...nodes);
      byId(id).classList.remove("stale");
    };
    fill("diagram", "diagram", cutOf(plan, spec, tensor, signal).then((cut) => [diagram(spec.name, cut)]));
    fill("sample", "sample", sample({ plan, spec, tensor, schema: this.schema, dtypes: this.dtypes }, signal));
  }
}
