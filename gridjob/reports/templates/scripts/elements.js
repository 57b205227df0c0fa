// Filling the page's own markup. Text only ever goes in as text.

const byId = (id) => document.getElementById(id);

/** data-field shows a value; data-needs hides its element without one; data-bar sets a width. */
function fill(element, record) {
  for (const target of element.querySelectorAll("[data-field]")) {
    target.textContent = record[target.dataset.field] ?? "";
  }
  for (const target of element.querySelectorAll("[data-needs]")) {
    target.hidden = !record[target.dataset.needs];
  }
  for (const target of element.querySelectorAll("[data-bar]")) {
    target.style.width = `${record[target.dataset.bar]}%`;
  }
  return element;
}

/** A filled copy of a <template> for each record. */
function copies(template, records) {
  return records.map((record) => fill(template.content.firstElementChild.cloneNode(true), record));
}

function svgElement(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The largest of 1, 2 or 5 times a power of ten that fits in `limit`. */
function roundStep(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return Number((power * ([5, 2].find((step) => step * power <= limit) ?? 1)).toPrecision(1));
}
