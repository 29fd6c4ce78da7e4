// Names only ever reach the page through textContent.
const $ = (selector) => document.querySelector(selector);
const table = JSON.parse($("#table").textContent);
const columnOf = (name) => table.columns.findIndex((column) => column.name === name);

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function shape(tag, attributes, text = "") {
  return set(Object.assign(document.createElementNS($("#picture").namespaceURI, tag), { textContent: text }), attributes);
}

function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function shown(value, { decimals }) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" ? value.toFixed(decimals) : (value ?? "");
}

// Keeps the reader's choice from case to case, where it is still on offer.
function offer(select, labels, first = 0) {
  const before = labels.indexOf(select.selectedOptions[0]?.textContent);
  select.replaceChildren(...labels.map((label) => element("option", label)));
  select.selectedIndex = before < 0 ? first : before;
  select.parentElement.hidden = labels.length < 2;
}
