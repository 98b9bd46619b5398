// Starts the page, asking for a key first if the server needs one.

import { byId } from "./dom.js";
import { showDtypes } from "./dtypes.js";
import { Editor } from "./editor.js";
import { PlanView } from "./plan.js";
import { Schema } from "./schema.js";
import { getJson, key } from "./server.js";
import { Take } from "./take.js";

function route() {
  const page = location.hash === "#dtypes" ? "dtypes" : "build";
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== page;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${page}` ? "page" : null;
}

function askForKey() {
  if (key.get()) byId("key-note").textContent = "The server refused that key.";
  byId("key-form").hidden = false;
  byId("key").focus();
}

async function start() {
  const info = await getJson("/v1/info");
  const [described, listed, recipes] = await Promise.all(
    ["/v1/schema.json", "/v1/dtypes", "/static/recipes.json"].map(getJson),
  );
  const { tensorwell, torch } = info.versions;
  byId("server").textContent = `${tensorwell} · torch ${torch} · ${info.devices.join(", ")}`;
  byId("key-form").hidden = true;
  const schema = new Schema(described);
  const dtypes = new Map(listed.map((dtype) => [dtype.name, dtype]));
  const views = [new PlanView(schema, dtypes), new Take(schema, dtypes)];
  new Editor(schema, recipes, (plan) => views.forEach((view) => view.show(plan)));
  showDtypes(listed);
  addEventListener("hashchange", route);
  route();
}

function failed(error) {
  if (error.status === 401) return askForKey();
  return Object.assign(byId("trouble"), { hidden: false, textContent: `The page could not start: ${error.message}` });
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  key.set(byId("key").value.replace(/[^!-~]/g, ""));
  start().catch(failed);
});
start().catch(failed);
