// The view and the request's text in the address: #request= or #dtypes&request=, and deflated UTF-8 in base64url.
// A fragment is never sent to a server. The tab's history holds the text too, so a reload needs no address.

import { byteSize } from "./dom.js";

const FRAGMENT = /^#?(?:build|dtypes|(?:dtypes&)?request=(?<token>.*))?$/;
const LONGEST = 1_000_000; // Firefox refuses an address past 1 MiB.
const PAUSE_MS = 250; // Browsers limit how often a page may change its address.
const LAST_DRAFT = "last draft";
const LINKS = document.querySelectorAll("nav a[data-view]");

const currentView = () => (/^#dtypes(&|$)/.test(location.hash) ? "dtypes" : "build");
const fragment = (view, token) => (token ? `#${view === "build" ? "" : `${view}&`}request=${token}` : `#${view}`);

export function showView() {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== currentView();
  for (const link of LINKS) link.ariaCurrent = link.dataset.view === currentView() ? "page" : null;
}

/** Chromium drops the history's state when a reload overtakes a change of address. */
export function recoverDraft() {
  const draft = sessionStorage.getItem(LAST_DRAFT);
  sessionStorage.removeItem(LAST_DRAFT);
  const isReload = window.navigation?.activation?.navigationType === "reload";
  if (draft && isReload && !history.state) history.replaceState({ draft }, "");
}

async function packed(text) {
  const deflated = new Blob([text]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(deflated).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

async function unpacked(token, mostBytes) {
  const bytes = Uint8Array.from(atob(token.replaceAll("-", "+").replaceAll("_", "/")), (char) => char.charCodeAt(0));
  const reader = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).getReader();
  const pieces = [];
  for (let size = 0; size <= mostBytes; size += pieces.at(-1).length) {
    const { done, value } = await reader.read();
    if (done) return new Blob(pieces).text();
    pieces.push(value);
  }
  await reader.cancel();
  throw new RangeError();
}

async function textInAddress(mostBytes) {
  const found = location.hash.match(FRAGMENT);
  if (!found) throw new Error("This address holds no request.");
  if (found.groups.token === undefined) return undefined;
  try {
    return await unpacked(found.groups.token, mostBytes);
  } catch (error) {
    const fault = error instanceof RangeError ? `past the limit of ${byteSize(mostBytes)}` : "damaged or cut short";
    throw new Error(`The request in this address is ${fault}.`);
  }
}

/**
 * Each address that is opened starts a draft, whose latest text is in the tab's session storage. A change of view
 * adds a place to the history but stays in the draft, so Back and Forward never bring back an older text of it.
 */
export class Address {
  #draft;
  #text;
  #timer;
  #restsUntil = 0;

  constructor(mostBytes, tell) {
    Object.assign(this, { mostBytes, tell });
  }

  /** The text that this place in the tab's history holds, if any. */
  async read() {
    const { state } = history;
    const opensAnother = !this.#draft || location.hash.includes("request=");
    this.#draft = state?.draft ?? (opensAnother ? `draft ${Math.random()}` : this.#draft);
    if (state && this.#stored() !== undefined) return this.#stored();
    return textInAddress(this.mostBytes).catch((error) => this.tell(`${error.message} The one below is not from it.`));
  }

  /** A lone edit reaches the address at once, and a burst of them when it ends. */
  keep(text) {
    this.#text = text;
    try {
      sessionStorage.setItem(this.#draft, text);
    } catch {
      sessionStorage.removeItem(this.#draft); // It is past the quota, so the history alone holds it.
    }
    clearTimeout(this.#timer);
    if (Date.now() < this.#restsUntil) this.#timer = setTimeout(() => this.#write(), PAUSE_MS);
    else this.#write();
    this.#restsUntil = Date.now() + PAUSE_MS;
  }

  /** Keeps the view and the editor in step with Back, Forward and the links between views. */
  follow(editor) {
    if (this.#stored() !== undefined) this.keep(editor.text); // The draft may be newer than this place's address.
    addEventListener("pagehide", () => sessionStorage.setItem(LAST_DRAFT, this.#draft));
    addEventListener("popstate", async () => {
      clearTimeout(this.#timer);
      showView();
      if (history.state?.draft !== this.#draft) editor.load((await this.read()) ?? editor.text);
      this.keep(editor.text);
    });
    const turn = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      const { hash, dataset } = event.currentTarget;
      if (dataset.view === currentView()) return;
      const state = { draft: this.#draft, text: editor.text };
      history.replaceState(state, "");
      history.pushState(state, "", hash);
      showView();
      this.keep(editor.text);
    };
    for (const link of LINKS) link.addEventListener("click", turn);
  }

  #stored() {
    return sessionStorage.getItem(this.#draft) ?? history.state?.text;
  }

  async #write() {
    const state = { draft: this.#draft, text: this.#text };
    history.replaceState(state, "");
    const token = await packed(state.text);
    if (state.text !== this.#text || state.draft !== history.state?.draft) return;
    const fitting = token.length <= LONGEST ? token : undefined;
    history.replaceState(state, "", fragment(currentView(), fitting));
    for (const link of LINKS) link.hash = fragment(link.dataset.view, fitting);
    if (!fitting) this.tell("This request is too long for the address. To share it, save request.json.");
  }
}
