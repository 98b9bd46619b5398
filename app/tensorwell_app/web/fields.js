// One field of the form: its control, and the value that its text stands for.

import { h } from "./dom.js";
import { inline, parse } from "./json.js";

const HINTS = new Map([
  ["metadata", '{"key": "text"}'],
  ["overwrite", '{"start": 0, "stop": 4, "fill_value": 0}'],
  ["data", "base64"],
  ["of", "an earlier name"],
  ["after", "an earlier name"],
]);
const WIDE = ["name", "metadata", "overwrite", "values", "data", "of"];
// 4x10 is a shape, but 0x10 could be hexadecimal, so the server is left to refuse it.
const CROSSED = /^[1-9]\d*(\s*[x×]\s*\d+)+$/;

function scalar(text) {
  try {
    return parse(text);
  } catch {
    return text; // The server says what is wrong with it, or reads it, as it does "-inf".
  }
}

function list(text, name) {
  const items = text.replace(/^\s*[[(]|[\])]\s*$/g, "").trim();
  const parsed = scalar(`[${items}]`);
  if (Array.isArray(parsed)) return parsed;
  const separator = name === "shape" && CROSSED.test(items) ? /[\sx×]+/ : /[\s,]+/;
  return items.split(separator).filter(Boolean).map(scalar);
}

/** Names stay text even if they look like numbers. One that has a comma in it needs JSON's brackets and quotes. */
function names(text) {
  if (text.trim().startsWith("[")) return scalar(text);
  const parts = text.split(",").map((name) => name.trim());
  return parts.filter(Boolean);
}

function fromText(text, { name, options, required }) {
  const [{ type, items: item }] = options;
  if (item?.$ref && text.trim()) return [scalar(text.trim().startsWith("[") ? text : `[${text}]`)].flat();
  if (item?.type === "string") return names(text);
  if (type === "array" && (text.trim() || required)) return list(text, name);
  if (text === "" || (type !== "string" && !text.trim())) return undefined;
  return type === "string" ? text : scalar(text);
}

function toText(value) {
  if (value === undefined || value === null) return "";
  if (!Array.isArray(value)) return typeof value === "string" ? value : inline(value);
  const needsJson = (item) => typeof item === "object" || /^[\s[]|[,\r\n]|\s$/.test(item);
  if (value.some(needsJson)) return inline(value);
  return value.length ? value.join(", ") : "[]";
}

/** `edited` gets each new value, or undefined for a field that was cleared. */
export function control(field, value, pointer, edited) {
  const { name, options, required, usual, description } = field;
  const [{ type, examples, enum: members }] = options;
  const text = toText(value);
  const common = { "data-pointer": pointer, title: description, oninput: () => edited(fromText(input.value, field)) };
  const choices = type === "boolean" ? ["true"] : members;
  const listed = choices && new Set([...(required ? [] : [""]), ...choices, text]);
  const blank = String(usual ?? (required ? "choose…" : "automatic"));
  const option = (choice) => h("option", { value: choice }, choice || blank);
  const suggestions = examples && h("datalist", { id: `examples${pointer}` }, examples.map(option));
  const typed = {
    placeholder: usual ?? HINTS.get(name),
    list: suggestions?.id,
    spellcheck: "false",
    autocapitalize: "off",
  };
  const input = listed ? h("select", common, [...listed].map(option)) : h("input", { ...common, ...typed });
  input.value = text;
  return h("label", { class: `field${WIDE.includes(name) ? " wide" : ""}` }, name, input, suggestions);
}
