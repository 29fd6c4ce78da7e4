"use strict";
// Names only ever reach the page through textContent.
const PAGE = 100;
const $ = (selector) => document.querySelector(selector);
const { columns, rows } = JSON.parse($("#table").textContent);
const collator = new Intl.Collator(undefined, { numeric: true });
const state = { column: Math.max(columns.indexOf("confidence"), 0), ascending: true, order: [], at: 0, slices: [] };

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function shown(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number" || Number.isInteger(value)) return value ?? "";
  if (Math.abs(value) < 0.1) return value.toPrecision(3); // a nucleus is about 0.00005 mm²
  return value.toFixed(Math.abs(value) < 10 ? 3 : 1);
}

function compare(first, second) {
  const flags = [second, first].map((id) => Boolean(rows[id][columns.indexOf("unfamiliar")]));
  if (!state.isSorted && flags[0] !== flags[1]) return flags[0] - flags[1];
  const [a, b] = [rows[first][state.column], rows[second][state.column]];
  if (a === null || b === null) return (a === null) - (b === null);
  return (typeof a !== "string" ? a - b : collator.compare(a, b)) * (state.ascending ? 1 : -1);
}

function arrange() {
  const wanted = $("#filter").value.toLowerCase();
  state.order = [...rows.keys()].filter((id) => rows[id][0].toLowerCase().includes(wanted)).sort(compare);
  [...$("thead tr").children].forEach((cell, column) => {
    cell.ariaSort = column !== state.column ? "none" : state.ascending ? "ascending" : "descending";
  });
  select(0);
}

function select(position) {
  state.at = Math.max(Math.min(position, state.order.length - 1), 0);
  drawTable();
  $("#viewer").hidden = !state.order.length;
  if (!state.order.length) return;
  const id = state.order[state.at];
  state.slices = JSON.parse(document.getElementById(`views-${id}`).textContent);
  $("#viewer h2").textContent = rows[id][0];
  const areas = state.slices.map((slice) => slice.area);
  $("#slider").max = areas.length - 1;
  $("#slider").value = Math.max(...areas) ? areas.indexOf(Math.max(...areas)) : areas.length >> 1;
  $("#slices").hidden = areas.length < 2;
  drawSlice();
}

function drawTable() {
  const start = state.at - (state.at % PAGE);
  const lines = state.order.slice(start, start + PAGE).map((id, offset) => {
    const line = element("tr", "");
    line.append(...rows[id].map((value) => element("td", shown(value))));
    line.ariaSelected = start + offset === state.at;
    line.onclick = () => select(start + offset);
    return line;
  });
  $("tbody").replaceChildren(...lines);
  $("#range").textContent = lines.length ? `${start + 1}–${start + lines.length} of ${state.order.length}` : "No cases";
  Object.assign($("#previous"), { disabled: !start, onclick: () => select(start - PAGE) });
  Object.assign($("#next"), { disabled: start + PAGE >= state.order.length, onclick: () => select(start + PAGE) });
}

function drawSlice() {
  const index = Number($("#slider").value);
  const slice = state.slices[index];
  $("#slices span").textContent = `Slice ${index + 1} of ${state.slices.length}`;
  $("#picture").setAttribute("viewBox", `0 0 ${slice.size.join(" ")}`);
  $("#picture image").setAttribute("href", `data:image/jpeg;base64,${slice.image}`);
  for (const layer of ["prediction", "truth"]) {
    const toggle = $(`#show-${layer}`);
    toggle.parentElement.hidden = !slice[layer];
    $(`#${layer}`).replaceChildren(...((toggle.checked && slice[layer]) || []).map(outline));
  }
  $("#gates").hidden = !slice.attention;
  if (slice.attention) $("#attention").src = `data:image/jpeg;base64,${slice.attention}`;
}

function outline([colour, commands]) {
  const path = document.createElementNS($("#picture").namespaceURI, "path");
  path.setAttribute("d", commands);
  path.setAttribute("stroke", colour);
  return path;
}

columns.forEach((name, column) => {
  const cell = $("thead tr").appendChild(element("th", ""));
  cell.appendChild(element("button", name));
  cell.onclick = () => {
    Object.assign(state, { ascending: column !== state.column || !state.ascending, column, isSorted: true });
    arrange();
  };
});
$("#filter").oninput = arrange;
for (const control of ["#slider", "#show-prediction", "#show-truth"]) $(control).oninput = drawSlice;
document.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  select(state.at + step);
  $("tr[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
};
arrange();
