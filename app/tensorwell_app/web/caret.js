// Keeps the caret among the same characters when a text is replaced, as by Undo.

function moved(caret, before, after) {
  const most = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  // The end is matched first, so that a change among equal characters falls before the caret, where it was typed.
  while (tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
  while (head < most - tail && before[head] === after[head]) head += 1;
  return caret < head ? caret : after.length - Math.min(before.length - caret, tail);
}

/** Notes a box's caret and scrolling. Returns a function that puts them back, in that box or in its successor. */
export function keepCaret({ value, selectionEnd, scrollTop, scrollLeft }) {
  return (box) => {
    if (!box?.setSelectionRange || selectionEnd === undefined) return;
    const caret = moved(selectionEnd, value, box.value);
    box.setSelectionRange(caret, caret);
    box.scrollTo(scrollLeft, scrollTop);
  };
}
