// The histogram at the top of the page.
const BINS = 20;
const valuesIn = (index) => table.rows.map((row) => row[index]).filter((value) => typeof value === "number");
// A unit column is there only if the rows have different units, whose sizes cannot share a plot.
const isMixed = (index) => columnOf("unit") >= 0 && table.columns[index].is_size;
const plottable = [...table.columns.keys()].filter((index) => valuesIn(index).length && !isMixed(index));

function drawPlot() {
  const index = plottable[$("#plotted").selectedIndex];
  const values = valuesIn(index).sort((a, b) => a - b);
  const [low, high] = [values[0], values.at(-1)];
  const counts = Array(BINS).fill(0);
  for (const value of values) counts[Math.min(Math.floor((BINS * (value - low)) / (high - low || 1)), BINS - 1)]++;
  const most = Math.max(...counts);
  const bars = counts.map((count, bin) => {
    const height = (105 * count) / most;
    return shape("rect", { x: 36 + 13 * bin, y: 112 - height, width: 12, height });
  });
  $("#plot").replaceChildren(
    ...bars,
    shape("path", { d: "M35 5V112.5H296", fill: "none", stroke: "grey" }),
    shape("text", { x: 31, y: 15, "text-anchor": "end" }, most),
    shape("text", { x: 31, y: 112, "text-anchor": "end" }, 0),
    shape("text", { x: 36, y: 126 }, shown(low, table.columns[index])),
    shape("text", { x: 296, y: 126, "text-anchor": "end" }, shown(high, table.columns[index])),
  );
}

$("figure").hidden = table.rows.length < 2 || !plottable.length;
if (plottable.length) {
  const first = table.plotted.map((name) => plottable.indexOf(columnOf(name))).find((place) => place >= 0);
  offer($("#plotted"), plottable.map((index) => table.columns[index].title), first);
  $("#plotted").oninput = drawPlot;
  drawPlot();
}
