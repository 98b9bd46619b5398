// Taking the file away: a download, its link, or code that fetches it.

import { byId, byteSize, choices, h } from "./dom.js";
import { pretty } from "./json.js";
import { address, fileFrom, key } from "./server.js";
import { LANGUAGES, snippet, trimmed } from "./snippets/index.js";

const MOST_IN_MEMORY = 2 ** 30;
const note = (text) => (byId("take-note").textContent = text);

function save(name, source) {
  const href = typeof source === "string" ? source : URL.createObjectURL(source);
  h("a", { href, download: name }).click();
  if (href !== source) setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function copy(text, done) {
  if (!navigator.clipboard) return void prompt("Browsers copy only over HTTPS, so copy it from here:", text);
  await navigator.clipboard.writeText(text);
  note(done);
}

export class Take {
  #language = Object.keys(LANGUAGES)[0];

  constructor(schema, dtypes) {
    Object.assign(this, { schema, dtypes });
    choices(byId("languages"), Object.keys(LANGUAGES), (language) => {
      this.#language = language;
      if (this.plan) this.show(this.plan);
    });
    const actions = {
      download: () => this.#download(),
      "copy-link": () => copy(address(this.plan.url), `Link copied.${key.get() ? " It needs the key too." : ""}`),
      "copy-code": () => copy(byId("snippet").textContent, "Code copied."),
      "save-request": async () => save("request.json", new Blob([`${pretty(this.request)}\n`])),
    };
    for (const [id, action] of Object.entries(actions)) {
      byId(id).addEventListener("click", () => action().catch((error) => note(`That failed: ${error.message}`)));
    }
  }

  show(plan) {
    this.plan = plan;
    this.request = trimmed(plan.request, this.schema);
    const context = { url: address("/").slice(0, -1), keyed: Boolean(key.get()), ...this };
    const { code, needsFile } = snippet(this.#language, context);
    byId("snippet").textContent = code;
    byId("copy-link").disabled = !plan.url;
    const notes = [needsFile && "This code reads request.json: save it first.", !plan.url && "The request is too long for a link."];
    note(notes.filter(Boolean).join(" "));
  }

  async #download() {
    const { plan } = this;
    // A browser streams a link to the disk, but cannot send a key with it.
    if (plan.url && !key.get()) return save("tensors.safetensors", address(plan.url));
    if (plan.size > MOST_IN_MEMORY) return note(`${byteSize(plan.size)} would have to fit in this tab. Use the code above.`);
    note("Downloading…");
    save("tensors.safetensors", await (await fileFrom(plan, 0)).blob());
    return note("");
  }
}
