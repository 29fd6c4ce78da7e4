// The reader's marks and notes. The browser keeps them, for each report's file.
const MARKS = `kzoo marks ${location.pathname}`;
let marks = readMarks();

function readMarks() {
  try {
    return new Map(JSON.parse(localStorage.getItem(MARKS)));
  } catch {
    return null; // the browser forbids storage
  }
}

const isStored = marks !== null;
marks ??= new Map();
if (!isStored) $("#note").placeholder = "Export your marks: this browser will not keep them";

function setMark(name, mark, note) {
  if (isStored) marks = readMarks(); // another tab may have added some
  if (mark || note) marks.set(name, { mark, note });
  else marks.delete(name);
  if (isStored) localStorage.setItem(MARKS, JSON.stringify([...marks]));
}

function markText(name) {
  const own = marks.get(name);
  return own ? own.mark || "note" : "";
}

// A spreadsheet would run text that starts like a formula.
function csvCell(text) {
  return `"${(/^(\s*[=+\-@]|[\t\r])/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

$("#export").onclick = () => {
  const lines = [["case", "mark", "note"], ...[...marks].map(([name, { mark, note }]) => [name, mark, note])];
  const text = `\ufeff${lines.map((line) => line.map(csvCell).join(",")).join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: "marks.csv" }).click();
};
