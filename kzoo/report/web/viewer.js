// The picture of one case: its slices, outlines, attention and zoom.
const viewer = { slices: [], box: null, wasDragged: false };
const currentSlice = () => viewer.slices[Number($("#slider").value)];
const jpeg = (text) => `data:image/jpeg;base64,${text}`;

function openSlices(slices) {
  Object.assign(viewer, { slices, box: null });
  const [errors, areas] = ["errors", "area"].map((name) => slices.map((slice) => slice[name] ?? 0));
  const telling = [errors, areas].find((counts) => counts.some(Boolean));
  $("#slider").max = slices.length - 1;
  $("#slider").value = telling ? telling.indexOf(Math.max(...telling)) : slices.length >> 1;
  $("#slices").hidden = slices.length < 2;
  const most = Math.max(...areas, ...errors, 1);
  const width = Math.min(0.9, slices.length / 40);
  const bars = (counts, kind) =>
    counts.flatMap((count, index) => {
      const height = Math.max(count / most, 0.12);
      return count ? [shape("rect", { x: index - width / 2, y: 1 - height, width, height, class: kind })] : [];
    });
  set($("#strip"), { viewBox: `0 0 ${slices.length - 1 || 1} 1`, overflow: "visible" });
  $("#strip").replaceChildren(...bars(areas, "areas"), ...bars(errors, "errors"));
  drawSlice();
}

function stepSlice(step) {
  $("#slider").stepUp(step);
  drawSlice();
}

function drawSlice() {
  const slice = currentSlice();
  const [width, height] = slice.size;
  const place = viewer.slices.length > 1 ? `${Number($("#slider").value) + 1} of ${viewer.slices.length}` : "";
  $("#slice-name").textContent = [place, slice.name].filter(Boolean).join(": ");
  [$("#left-side").textContent, $("#right-side").textContent] = slice.sides ?? ["", ""];
  const channels = slice.channels ?? [["", slice.image]];
  offer($("#channel"), channels.map(([name]) => name), Math.max(channels.findIndex(([name]) => /flair/i.test(name)), 0));
  set($("#image"), { href: jpeg(channels[$("#channel").selectedIndex][1]), width, height });
  $("#image").style.filter = `brightness(${2 ** $("#brightness").value}) contrast(${2 ** $("#contrast").value})`;
  drawOutlines(slice);
  drawAttention(slice);
  drawBox();
}

function drawOutlines(slice) {
  const isOn = (name, has) => !($(`#show-${name}`).parentElement.hidden = !has) && $(`#show-${name}`).checked;
  const paths = (classes) =>
    classes.flatMap(([stroke, commands]) => [commands].flat().map((d) => shape("path", { d, stroke })));
  const predicted = paths(isOn("prediction", slice.prediction) ? slice.prediction : []);
  if (slice.objects) predicted.forEach((path, row) => (path.dataset.row = row));
  $("#prediction").replaceChildren(...predicted);
  $("#truth").replaceChildren(...paths(isOn("truth", slice.truth) ? slice.truth : []));
  for (const name of ["missed", "extra"]) set($(`#${name}`), { d: isOn("errors", slice.truth) ? slice[name] : "" });
  const key = (slice.prediction ?? []).flatMap(([colour, , name]) => {
    const swatch = element("i");
    swatch.style.background = colour;
    return [swatch, name ?? "Outlines"];
  });
  $("#classes").replaceChildren(...(key.length ? key : ["Nothing outlined"]));
  $("#object").hidden = true;
}

function drawAttention({ attention, gates = [], size: [width, height] }) {
  const ends = { 0: ", the coarsest", [gates.length - 1]: ", the finest" };
  offer($("#gate"), ["Off", ...gates.map((name, index) => name + (ends[index] ?? ""))]);
  const gate = $("#gate").selectedIndex - 1;
  $("#attention").style.display = gate < 0 ? "none" : "";
  $("#about-gates").hidden = gate < 0;
  if (gate < 0) return;
  // The maps lie side by side in one picture.
  set($("#attention"), { viewBox: `${gate} 0 1 1`, width, height });
  set($("#attention image"), { href: jpeg(attention), width: gates.length });
}

function showObject(path) {
  const { columns, rows } = currentSlice().objects;
  $(".picked")?.classList.remove("picked");
  path.classList.add("picked");
  $("#object thead tr").replaceChildren(...columns.map(({ title, meaning }) => set(element("th", title), { title: meaning })));
  $("#object tbody tr").replaceChildren(...rows[path.dataset.row].map((value, at) => element("td", shown(value, columns[at]))));
  $("#object").hidden = false;
}

// `box` is the part that is shown, as shares of the picture: its left, its top and its side.
function drawBox() {
  const [left, top, side] = viewer.box ?? [0, 0, 1];
  const [width, height] = currentSlice().size;
  set($("#picture"), { viewBox: [left * width, top * height, side * width, side * height].join(" ") });
}

function moveBox(left, top, side) {
  viewer.box = [...[left, top].map((start) => Math.min(Math.max(start, 0), 1 - side)), side];
  drawBox();
}

function shareAt({ clientX, clientY }) {
  const point = new DOMPoint(clientX, clientY).matrixTransform($("#picture").getScreenCTM().inverse());
  return [point.x / currentSlice().size[0], point.y / currentSlice().size[1]];
}

function zoom(factor, event) {
  const [left, top, side] = viewer.box ?? [0, 0, 1];
  const [x, y] = event ? shareAt(event) : [left + side / 2, top + side / 2];
  const kept = Math.min(Math.max(side / factor, 1 / 32), 1) / side;
  moveBox(x - (x - left) * kept, y - (y - top) * kept, side * kept);
}

$("#picture").onwheel = (event) => {
  event.preventDefault();
  if (event.ctrlKey || viewer.slices.length < 2) zoom(event.deltaY < 0 ? 1.25 : 0.8, event);
  else stepSlice(Math.sign(event.deltaY));
};
$("#picture").onpointerdown = (event) => Object.assign(viewer, { held: shareAt(event), wasDragged: false });
$("#picture").onpointermove = (event) => {
  if (!event.buttons || !viewer.box || !viewer.held) return;
  const [[x, y], [left, top, side]] = [shareAt(event), viewer.box];
  viewer.wasDragged ||= Math.hypot(x - viewer.held[0], y - viewer.held[1]) > side / 200;
  if (viewer.wasDragged) moveBox(left + viewer.held[0] - x, top + viewer.held[1] - y, side);
};
$("#picture").onclick = ({ target }) => target.dataset.row && !viewer.wasDragged && showObject(target);
$("#zoom-in").onclick = () => zoom(1.6);
$("#zoom-out").onclick = () => zoom(1 / 1.6);
$("#fit").onclick = () => {
  $("#brightness").value = $("#contrast").value = 0;
  viewer.box = null;
  drawSlice();
};
for (const id of ["slider", "channel", "gate", "brightness", "contrast", "show-prediction", "show-truth", "show-errors"]) {
  $(`#${id}`).oninput = drawSlice;
}
