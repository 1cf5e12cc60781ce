const table = document.getElementById("experiments");
const rows = [...table.tBodies[0].rows];
const filter = document.getElementById("filter");
const status = document.getElementById("status");

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    row.words ??= row.textContent.toLowerCase();
    const hasStatus = !status.value || row.cells[1].textContent === status.value;
    row.hidden = !hasStatus || !words.every((word) => row.words.includes(word));
  }
  document.getElementById("shown").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (a, b) => {
    if (!("number" in a.dataset)) return sign * a.textContent.localeCompare(b.textContent);
    const [x, y] = [Number(a.dataset.number), Number(b.dataset.number)];
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0; // a row with no figure comes last both ways
  };
  const sorted = rows.toSorted((a, b) => compare(a.cells[header.cellIndex], b.cells[header.cellIndex]));
  const body = document.createDocumentFragment();
  for (const row of sorted) body.append(row);
  table.tBodies[0].append(body);
}

function reveal(id) {
  const row = document.getElementById(id);
  if (!rows.includes(row)) return;
  if (row.hidden) {
    filter.value = status.value = "";
    applyFilter();
  }
  row.querySelector("details")?.setAttribute("open", "");
  row.scrollIntoView();
}

filter.addEventListener("input", applyFilter);
status.addEventListener("input", applyFilter);
for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sortBy(header));
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href").slice(1)));
document.getElementById("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
applyFilter();
reveal(location.hash.slice(1));
