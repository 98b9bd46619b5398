// Taking the file away: a download, its link, or code that fetches it.

import { byId, choices } from "./dom.js";
import { download, save } from "./download.js";
import { pretty } from "./json.js";
import { key } from "./key.js";
import { address } from "./server.js";
import { LANGUAGES, snippet, trimmed } from "./snippets/index.js";

function note(text) {
  byId("take-note").textContent = text;
  byId("uncopied").hidden = true;
}

/** Runs a button's action once at a time. */
async function act(button, action) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    await action();
  } finally {
    button.ariaBusy = null;
  }
}

/** Over plain HTTP a page has no clipboard, but may copy what is selected. Failing that, the text stays selected. */
function copySelected(text, done) {
  const [field, focused] = [byId("uncopied"), document.activeElement];
  note("The browser would not copy it. It is selected here, for you to copy.");
  Object.assign(field, { value: text, hidden: false });
  field.focus();
  field.select();
  field.scrollTop = 0;
  if (!document.execCommand("copy")) return;
  note(done);
  focused.focus();
}

async function copy(text, done) {
  try {
    await navigator.clipboard.writeText(text);
    note(done);
  } catch {
    copySelected(text, done);
  }
  byId("take-note").scrollIntoView({ block: "nearest" });
}

export class Take {
  #language = Object.keys(LANGUAGES)[0];

  constructor(schema, dtypes) {
    Object.assign(this, { schema, dtypes });
    choices(byId("languages"), Object.keys(LANGUAGES), (language) => {
      this.#language = language;
      if (this.plan) this.show(this.plan);
    });
    key.addEventListener("change", () => this.plan && this.show(this.plan));
    const actions = {
      download: () => download(this.plan),
      "copy-link": () => copy(address(this.plan.url), `Link copied.${key.get() ? " It needs the key too." : ""}`),
      "copy-code": () => copy(byId("snippet").textContent, "Code copied."),
      "save-request": () => save("request.json", new Blob([`${pretty(this.request)}\n`])),
    };
    for (const [id, action] of Object.entries(actions)) {
      byId(id).addEventListener("click", ({ detail }) => detail > 1 || act(byId(id), action));
    }
  }

  show(plan) {
    this.plan = plan;
    this.request = trimmed(plan.request, this.schema);
    const context = { url: address("/").slice(0, -1), keyed: Boolean(key.get()), ...this };
    const { code, needsFile } = snippet(this.#language, context);
    byId("snippet").textContent = code;
    byId("copy-link").disabled = !plan.url;
    const notes = [
      needsFile && "This code reads request.json: save it first.",
      !plan.url && "The request is too long for a link.",
    ];
    note(notes.filter(Boolean).join(" "));
  }
}
