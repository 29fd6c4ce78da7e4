// The table of cases: its order, its filter, its pages and the link to one case.
const PAGE = 100;
const collator = new Intl.Collator(undefined, { numeric: true });
const viewOf = new Map([...new Set(table.names)].map((name, index) => [name, index]));
const [NAME, MARK] = [-1, table.columns.length]; // the two columns that are not in `table.rows`
const state = { column: columnOf(table.order), ascending: true, isSorted: false, order: [], at: 0, start: null };
const currentName = () => table.names[state.order[state.at]];

function cell(id, column) {
  if (column === NAME) return table.names[id];
  return column === MARK ? markText(table.names[id]) || null : table.rows[id][column];
}

function compare(first, second) {
  const flags = [second, first].map((id) => Boolean(table.rows[id][unfamiliarColumn]));
  if (!state.isSorted && flags[0] !== flags[1]) return flags[0] - flags[1];
  const [a, b] = [cell(first, state.column), cell(second, state.column)];
  if (a === null || b === null) return (a === null) - (b === null);
  return (typeof a !== "string" ? a - b : collator.compare(a, b)) * (state.ascending ? 1 : -1);
}

function arrange(name) {
  const wanted = $("#filter").value.trim().toLowerCase();
  const matches = (id) => `${table.names[id]}\n${table.files[id]}`.toLowerCase().includes(wanted);
  Object.assign(state, { order: [...table.rows.keys()].filter(matches).sort(compare), start: null });
  [...$("#cases thead tr").children].forEach((heading, place) => {
    heading.ariaSort = place - 1 !== state.column ? "none" : state.ascending ? "ascending" : "descending";
  });
  select(state.order.findIndex((id) => table.names[id] === name));
}

function select(position) {
  state.at = Math.max(Math.min(position, state.order.length - 1), 0);
  // The rows stay as they are within a page, so that text in them can be selected.
  if (state.start !== state.at - (state.at % PAGE)) drawRows(state.at - (state.at % PAGE));
  [...$("#cases tbody").children].forEach((line, offset) => (line.ariaSelected = state.start + offset === state.at));
  $("#viewer").hidden = !state.order.length;
  if (!state.order.length) return;
  const name = currentName();
  $("#case").textContent = name;
  $("#link").href = `#${new URLSearchParams({ case: name })}`;
  $("#mark").value = marks.get(name)?.mark ?? "";
  $("#note").value = marks.get(name)?.note ?? "";
  openSlices(JSON.parse(document.getElementById(`views-${viewOf.get(name)}`).textContent));
}

function drawRows(start) {
  const lines = state.order.slice(start, start + PAGE).map((id, offset) => {
    const line = element("tr");
    const values = table.rows[id].map((value, column) => shown(value, table.columns[column]));
    line.append(...[table.names[id], ...values, markText(table.names[id])].map((text) => element("td", text)));
    line.onclick = () => start + offset !== state.at && select(start + offset);
    return line;
  });
  state.start = start;
  $("#cases tbody").replaceChildren(...lines);
  $("#range").textContent = lines.length ? `${start + 1}–${start + lines.length} of ${state.order.length}` : "No cases";
  Object.assign($("#previous"), { disabled: !start, onclick: () => select(start - PAGE) });
  Object.assign($("#next"), { disabled: start + PAGE >= state.order.length, onclick: () => select(start + PAGE) });
}

function showSelectedRow() {
  const line = $("tr[aria-selected=true]");
  const [box, frame] = [line, $("#scroller")].map((node) => node?.getBoundingClientRect());
  if (box && (box.top < frame.top + 50 || box.bottom > frame.bottom)) $("#scroller").scrollTop += box.top - frame.top - frame.height / 2;
}

function followLink() {
  $("#filter").value = "";
  arrange(new URLSearchParams(location.hash.slice(1)).get("case"));
  showSelectedRow();
}

const unfamiliarColumn = columnOf("unfamiliar");
[{ title: "Case" }, ...table.columns, { title: "Mark" }].forEach(({ title, meaning = "" }, place) => {
  const heading = $("#cases thead tr").appendChild(set(element("th"), { title: meaning }));
  heading.append(element("button", title));
  heading.onclick = () => {
    Object.assign(state, { ascending: place - 1 !== state.column || !state.ascending, column: place - 1, isSorted: true });
    arrange();
  };
});
$("#filter").oninput = () => arrange();
$("#mark").oninput = $("#note").oninput = () => {
  setMark(currentName(), $("#mark").value, $("#note").value);
  [...$("#cases tbody").children].forEach((line, offset) => {
    line.lastChild.textContent = markText(table.names[state.order[state.start + offset]]);
  });
};
document.onkeydown = (event) => {
  const [down, right] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], { ArrowRight: 1, ArrowLeft: -1 }[event.key]];
  const isTyping = event.target.matches("#filter, #note, #brightness, #contrast");
  if (!state.order.length || event.altKey || event.target.matches("select") || !(down || (right && !isTyping))) return;
  event.preventDefault();
  if (right) return stepSlice(right);
  select(state.at + down);
  showSelectedRow();
};
window.onhashchange = followLink;
followLink();
