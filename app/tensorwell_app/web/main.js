// Starts the page, asking for a key first if the server needs one.

import { store, stored, view } from "./address.js";
import { byId } from "./dom.js";
import { showDtypes } from "./dtypes.js";
import { Editor } from "./editor.js";
import { PlanView } from "./plan.js";
import { Planner } from "./planner.js";
import { Schema } from "./schema.js";
import { getJson } from "./server.js";
import { Take } from "./take.js";

const STORE_PAUSE_MS = 250; // Browsers limit how often a page may change its address.

function tell(text) {
  byId("trouble").hidden = !text;
  byId("trouble-text").textContent = text;
}

function showView() {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== view();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view()}` ? "page" : null;
}

async function build(schema, dtypes, recipes, mostBytes) {
  const read = () => stored(mostBytes).catch((error) => tell(`${error.message} The one below is not from it.`));
  const write = () => store(editor.text).catch((error) => tell(error.message));
  const views = [new PlanView(schema, dtypes), new Take(schema, dtypes)];
  let timer;
  let resting = 0;
  const editor = new Editor(schema, recipes, await read(), (text) => {
    planner.plan(text);
    clearTimeout(timer);
    // A lone edit is stored at once, and a burst of them when it ends.
    if (Date.now() < resting) timer = setTimeout(write, STORE_PAUSE_MS);
    else write();
    resting = Date.now() + STORE_PAUSE_MS;
  });
  const planner = new Planner({
    planned(plan) {
      for (const each of views) each.show(plan);
    },
    faulted: (faults) => editor.report(faults),
  });
  planner.plan(editor.text);
  addEventListener("hashchange", async () => {
    clearTimeout(timer);
    // Back and Forward from one view to the other keep the latest request.
    const keeps = history.state && byId(view()).hidden;
    showView();
    if (!keeps) editor.load((await read()) ?? editor.text);
    write();
  });
}

async function start() {
  const info = await getJson("/v1/info");
  const [described, listed, recipes] = await Promise.all(
    ["/v1/schema.json", "/v1/dtypes", "/static/recipes.json"].map((path) => getJson(path)),
  );
  const { tensorwell, torch } = info.versions;
  byId("server").textContent = `${tensorwell} · torch ${torch} · ${info.devices.join(", ")}`;
  const dtypes = new Map(listed.map((dtype) => [dtype.name, dtype]));
  await build(new Schema(described), dtypes, recipes, info.limits.max_body_bytes);
  showDtypes(listed);
  showView();
}

byId("dismiss").addEventListener("click", () => tell(""));
start().catch((error) => tell(`The page could not start: ${error.message}`));
