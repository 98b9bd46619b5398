// Starts the page, asking for a key first if the server needs one.

import { Address, recoverDraft, showView } from "./address.js";
import { byId } from "./dom.js";
import { showDtypes } from "./dtypes.js";
import { Editor } from "./editor.js";
import { PlanView } from "./plan.js";
import { Planner } from "./planner.js";
import { showPromotion } from "./promotion.js";
import { Schema } from "./schema.js";
import { getJson } from "./server.js";
import { SignaturePanel } from "./signature.js";
import { Take } from "./take.js";

function tell(text) {
  byId("trouble").hidden = !text;
  byId("trouble-text").textContent = text;
}

async function build(schema, dtypes, recipes, mostBytes) {
  const address = new Address(mostBytes, tell);
  const views = [new PlanView(schema, dtypes), new Take(schema, dtypes)];
  const editor = new Editor(schema, recipes, await address.read(), (text) => {
    planner.plan(text);
    address.keep(text);
  });
  const signature = new SignaturePanel(editor);
  const planner = new Planner({
    planned(plan) {
      for (const each of views) each.show(plan);
    },
    faulted: (faults) => signature.report(faults),
  });
  planner.plan(editor.text);
  address.follow(editor);
}

async function start() {
  recoverDraft();
  const info = await getJson("/v1/info");
  const [described, listed, rules, recipes] = await Promise.all(
    ["/v1/schema.json", "/v1/dtypes", "/v1/promotion", "/static/recipes.json"].map((path) => getJson(path)),
  );
  const { tensorwell, torch } = info.versions;
  byId("server").textContent = `${tensorwell} · torch ${torch} · ${info.devices.join(", ")}`;
  const dtypes = new Map(listed.map((dtype) => [dtype.name, dtype]));
  await build(new Schema(described), dtypes, recipes, info.limits.max_body_bytes);
  showDtypes(listed);
  showPromotion(listed, rules);
  showView();
}

byId("dismiss").addEventListener("click", () => tell(""));
start().catch((error) => tell(`The page could not start: ${error.message}`));
