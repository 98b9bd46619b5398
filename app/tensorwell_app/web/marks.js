// Shows each fault at the field that its pointer names, or at the nearest one around that.

import { h } from "./dom.js";

export class Marks {
  #isPressed = false;

  constructor(container) {
    this.container = container;
    // A message that took its room in the middle of a click would move the button from under the pointer.
    const settle = () => setTimeout(() => this.#isPressed || this.#settle());
    const follow = ({ type }) => {
      this.#isPressed = type === "mousedown";
      settle();
    };
    for (const type of ["mousedown", "mouseup", "keydown"]) addEventListener(type, follow, true);
    container.addEventListener("focusout", settle);
  }

  nearest(pointer) {
    for (let at = pointer; at; at = at.slice(0, at.lastIndexOf("/"))) {
      const place = this.container.querySelector(`[data-pointer="${CSS.escape(at)}"]`);
      if (place) return place;
    }
    return undefined;
  }

  /** Returns the faults that have no place here. */
  show(faults) {
    const typedIn = document.activeElement.closest("label:has(input)");
    const hasRoom = typedIn?.nextElementSibling?.matches(".fault:not(.floating)");
    for (const note of this.container.querySelectorAll(".fault")) note.remove();
    for (const place of this.container.querySelectorAll("[aria-invalid]")) {
      Object.assign(place, { ariaInvalid: null, ariaDescription: null });
    }
    const places = Map.groupBy(faults, ({ pointer }) => this.nearest(pointer));
    for (const [place, own] of places) {
      if (!place) continue;
      const [note, label] = [this.#mark(place, own), place.closest("label")];
      if (label) label.after(note);
      else place.prepend(note);
      // Most mistakes last for a keystroke, so the form does not make room for one until its field is left.
      if (label && label === typedIn && !hasRoom) {
        note.classList.add("floating");
        note.style.top = `${label.offsetTop + label.offsetHeight}px`;
      }
    }
    return places.get(undefined) ?? [];
  }

  #mark(place, faults) {
    const details = [...new Set(faults.map(({ detail }) => detail))];
    Object.assign(place, { ariaInvalid: "true", ariaDescription: details.join(". ") });
    place.closest("details")?.setAttribute("open", "");
    const name = place.name && !details[0].startsWith(`${place.name} `) ? [h("code", {}, place.name), ": "] : [];
    const lines = details.map((detail, index) => h("span", {}, index ? [] : name, detail));
    return h("p", { class: "fault" }, lines);
  }

  #settle() {
    const note = this.container.querySelector(".floating");
    if (!note?.previousElementSibling.contains(document.activeElement)) note?.classList.remove("floating");
  }
}
