// The table of experiments. Only its first rows are drawn, so that a long night costs no more than a short one.

const COLUMNS = [
  { label: "#", field: "order", sign: -1 },
  { label: "Verdict", field: "outcome", sign: 1 },
  { label: "Change", field: "description", sign: 1 },
  { label: "Category", field: "category", sign: 1 },
  { label: "Score", field: "score", sign: 1 },
  { label: "Gain", field: "gain", sign: -1 },
];
const STATUSES = [["", "All verdicts"], ["keep", "Kept"], ["discard", "Discarded"], ["crash", "Crashed"]];
const MORE_ROWS = 200;

// The filter reads what was said of an experiment, and never the lines that happen to surround its diff.
function wordsOf(row) {
  const failure = row.score === undefined ? row.reason : "";
  row.words ??= [row.description, row.hypothesis, row.changes, row.category, row.outcome, failure].join(" ").toLowerCase();
  return row.words;
}

function matches(row, word) {
  if (/^#\S+$/.test(word)) return [row.name, row.name.split("/").at(-1)].includes(word.slice(1));
  return row.name === word || wordsOf(row).includes(word);
}

function chosenRows() {
  const words = view.filter.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = data.rows.filter((row) => (!view.status || row.status === view.status) && words.every((word) => matches(row, word)));
  const { sort, sign } = view;
  if (sort === "order") return rows.sort((a, b) => sign * (a.order - b.order));
  return rows.sort(({ [sort]: a }, { [sort]: b }) => {
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined); // last, both ways
    return sign * (typeof a === "string" ? a.localeCompare(b) : a - b);
  });
}

function columnHeader({ label, field, sign }) {
  const isSorted = view.sort === field;
  const firstSign = field === "score" && data.head.better === "higher" ? -1 : sign;
  const onclick = () => change({ sort: field, sign: isSorted ? -view.sign : firstSign });
  const order = isSorted && (view.sign > 0 ? "ascending" : "descending");
  return h("th", { class: field, "aria-sort": order }, h("button", { type: "button", onclick }, label));
}

function badge(row) {
  return h("span.badge", { class: toneOf(row) }, row.outcome);
}

function gainOf({ gain, gained }) {
  const { decimals } = data.head;
  if (gain && decimals !== null && Math.abs(gain) < 0.5 * 10 ** -decimals) return "≈0"; // below a score's last digit
  return gain > 0 ? `+${gained}` : gained;
}

function tableRow(row) {
  const onclick = (event) => event.target.closest("a") || String(getSelection()) || (location.hash = `e${row.name}`);
  return h("tr", { key: row.name, "data-name": row.name, class: view.open === row.name && "open", onclick },
    h("td.order", link(row.name, `#${row.name}`)),
    h("td.outcome", badge(row)),
    h("td.description", h("span", prose(row.description ?? "", prefixOf(row.name))), row.patch && h("span.tag", "known")),
    h("td.category", row.category),
    h("td.score", scoreOf(row)),
    h("td.gain", { class: row.outcome === "kept" && "good" }, gainOf(row)),
  );
}

function experimentTable() {
  const rows = chosenRows();
  const rest = rows.length - view.shown;
  const count = view.filter || view.status ? `${rows.length.toLocaleString("en-US")} found` : "";
  const oninput = (event) => change({ filter: event.target.value });
  return h("section.card.flush", { "aria-label": "Experiments" },
    h("div.controls",
      h("input", { id: "filter", type: "search", placeholder: "Filter", "aria-label": "Filter", value: view.filter, oninput }),
      select("Verdict", STATUSES, view.status, (status) => change({ status })),
      h("span.note", { id: "found", role: "status" }, count),
    ),
    h("table", { id: "experiments" },
      h("thead", h("tr", COLUMNS.map(columnHeader))),
      h("tbody", rows.slice(0, view.shown).map(tableRow)),
    ),
    rest > 0 && h("button.more", { type: "button", onclick: () => change({ shown: view.shown + MORE_ROWS }) }, `Show ${Math.min(rest, MORE_ROWS)} more`),
  );
}
