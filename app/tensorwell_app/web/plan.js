// The plan's table, and the preview of the tensor that is chosen in it.

import { cutOf, diagram } from "./diagram.js";
import { byId, byteSize, count, h, named, pager, shapeText, table } from "./dom.js";
import { sample } from "./sample.js";

const [PAGE, IN_SIGHT] = [100, 7];

function specOf({ tensors }, name) {
  const isParts = (spec) => spec.split !== undefined && spec.split.take === undefined;
  const whole = name.slice(0, name.lastIndexOf("."));
  const alone = tensors.find((spec) => spec.name === name && !isParts(spec));
  return alone ?? tensors.find((spec) => spec.name === whole && isParts(spec));
}

export class PlanView {
  #previewing;
  #chosen;
  #plan;
  #find = byId("find-tensor");

  constructor(schema, dtypes) {
    Object.assign(this, { schema, dtypes });
    this.#find.addEventListener("input", () => this.#list());
  }

  show(plan) {
    const { tensors, size, request } = plan;
    const hidden = request.tensors.filter((spec) => spec.hidden).length;
    const facts = [
      `${count(tensors.length)} tensor${tensors.length === 1 ? "" : "s"}${hidden ? ` and ${count(hidden)} hidden` : ""}`,
      byteSize(size),
      `on ${request.device}${request.gpu ? ` as a GPU of ${request.gpu}` : ""}`,
      request.seed !== undefined && `seed ${request.seed}`,
    ];
    byId("summary").textContent = facts.filter(Boolean).join(", ");
    this.#plan = plan;
    this.#find.hidden = tensors.length <= IN_SIGHT;
    if (this.#find.hidden) this.#find.value = "";
    this.#preview(plan, tensors.find(({ name }) => name === this.#chosen) ?? tensors[0]);
    this.#list();
  }

  /** Without `from`, lists the page that has the chosen tensor. */
  #list(from) {
    const plan = this.#plan;
    const found = plan.tensors.filter(named(this.#find.value));
    const index = Math.max(
      found.findIndex(({ name }) => name === this.#chosen),
      0,
    );
    const first = from ?? index - (index % PAGE);
    const rows = found.slice(first, first + PAGE).map((tensor) => {
      const onclick = ({ currentTarget }) => {
        byId("plan").querySelector("[aria-pressed=true]")?.setAttribute("aria-pressed", "false");
        currentTarget.ariaPressed = true;
        this.#preview(plan, tensor);
      };
      const pressed = String(tensor.name === this.#chosen);
      const name = h("button", { class: "plain mono", "aria-pressed": pressed, onclick }, tensor.name);
      return [name, tensor.dtype, shapeText(tensor.shape), byteSize(tensor.length)];
    });
    const list = rows.length ? table(["name", "dtype", "shape", "size"], rows) : h("p", {}, "No tensor has that name.");
    byId("plan").replaceChildren(list, ...pager(first, PAGE, found.length, (to) => this.#list(to)));
    list.scrollTop = (list.querySelector("tr:has([aria-pressed=true])")?.offsetTop ?? 0) - list.clientHeight / 2;
  }

  #preview(plan, tensor, insisted) {
    this.#chosen = tensor.name;
    this.#previewing?.abort();
    this.#previewing = new AbortController();
    const { signal } = this.#previewing;
    const spec = specOf(plan.request, tensor.name);
    const retry = () =>
      h("button", { class: "plain retry", onclick: () => this.#preview(plan, tensor, insisted) }, "Try again");
    const put = (id, nodes) => {
      byId(id).replaceChildren(...nodes);
      byId(id).classList.remove("stale");
    };
    const fill = async (id, made) => {
      byId(id).classList.add("stale");
      const nodes = await made.catch((error) => [h("p", { class: "notice" }, `No ${id}: ${error.message}`, retry())]);
      if (!signal.aborted) put(id, nodes);
    };
    byId("cancel-preview").onclick = () => {
      this.#previewing.abort();
      if (byId("diagram").matches(".stale")) put("diagram", []);
      put("sample", [h("p", { class: "quiet" }, `The preview of ${tensor.name} was cancelled.`, retry())]);
      byId("sample").querySelector("button").focus();
    };
    fill(
      "diagram",
      cutOf(plan, spec, tensor, signal).then((cut) => [diagram(spec.name, cut)]),
    );
    const insist = () => this.#preview(plan, tensor, true);
    fill("sample", sample({ ...this, plan, spec, tensor, insist, insisted }, signal));
  }
}
