// torch's rules for a pair of dtypes, and for every pair, from the server's table.

import { byId, h, table } from "./dom.js";

const FIRST_PAIR = ["bfloat16", "float16"];
const code = (text) => h("code", {}, text);
const caption = (...parts) => h("p", { class: "quiet" }, parts);

function promoted(promote, a, b) {
  const both = [code(a), " and ", code(b)];
  return promote[a][b] ? [...both, " promote to ", code(promote[a][b])] : ["torch refuses to promote ", ...both];
}

function pair({ promote, can_cast }, a, b) {
  const cast = (from, to) => [code(from), can_cast[from][to] ? " can be cast to " : " cannot be cast to ", code(to)];
  return [promoted(promote, a, b), cast(a, b), ...(a === b ? [] : [cast(b, a)])].map((parts) => h("p", {}, parts, "."));
}

/** The table's columns are the dtypes that promote with bool, which keeps it narrow. Other pairs are named below it. */
function promotions({ promote }, chosen) {
  const all = Object.keys(promote);
  const columns = all.filter((name) => promote.bool[name]);
  const cell = (a, b) => {
    const result = promote[a][b];
    const marks = [
      !result && "no",
      result && ![a, b].includes(result) && "wider",
      a === chosen[0] && b === chosen[1] && "chosen",
    ];
    return h("span", { class: marks.filter(Boolean).join(" ") }, result ?? "–");
  };
  const mixing = all.filter((a) => columns.some((b) => promote[a][b]));
  const rows = mixing.map((a) => [a, ...columns.map((b) => cell(a, b))]);
  const rest = all.filter((name) => !columns.includes(name));
  const others = rest.flatMap((a, index) => rest.slice(index + 1).flatMap((b) => (promote[a][b] ? [[a, b]] : [])));
  const items = others.map(([a, b]) => h("li", {}, promoted(promote, a, b)));
  return [
    caption(
      "What each pair promotes to. A shaded result is neither of the two, and a dash is a pair that torch refuses.",
    ),
    table(["promote", ...columns], rows),
    caption("Order does not matter, and a dtype with itself stays as it is. torch refuses every other pair but these:"),
    h("ul", { class: "quiet" }, items),
  ];
}

function casts({ can_cast }, dtypes) {
  const kinds = [...Map.groupBy(dtypes, ({ kind }) => kind)];
  const cell = (sources, targets) => {
    const answers = sources.flatMap((from) => targets.map((to) => can_cast[from.name][to.name]));
    if (answers.every(Boolean)) return "yes";
    return answers.some(Boolean) ? "some" : h("span", { class: "no" }, "no");
  };
  const rows = kinds.map(([kind, sources]) => [`from ${kind}`, ...kinds.map(([, targets]) => cell(sources, targets))]);
  return [
    caption("Which kinds of dtype can be cast to which."),
    table(["cast", ...kinds.map(([kind]) => `to ${kind}`)], rows),
  ];
}

export function showPromotion(dtypes, rules) {
  const lists = ["first-dtype", "second-dtype"].map(byId);
  const show = () => {
    const chosen = lists.map(({ value }) => value);
    byId("pair").replaceChildren(...pair(rules, ...chosen));
    byId("pairs").replaceChildren(...promotions(rules, chosen), ...casts(rules, dtypes));
  };
  for (const [index, list] of lists.entries()) {
    list.append(...dtypes.map(({ name }) => h("option", {}, name)));
    list.value = FIRST_PAIR[index];
    list.addEventListener("input", show);
  }
  show();
}
