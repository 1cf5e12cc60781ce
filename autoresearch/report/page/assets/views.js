// The tabs under the first screen.

const TABS = {
  overview: ["Experiments", overview],
  findings: ["Findings", findings],
  constants: ["Constants", constants],
  tree: ["Tree", tree],
};
const MOST_CONSTANTS = 12; // that are drawn at once
const MOST_CHIPS = 200; // of one family in the tree

function tabs() {
  return h("nav", Object.entries(TABS).map(([name, [label]]) =>
    h("a", { href: `#${name}`, "aria-current": view.tab === name && "page" }, label),
  ));
}

function overview() {
  const curve = featuredCurve();
  return [
    h("div.charts", { key: "charts", class: curve && "two" }, h("div.card", progressChart()), curve && h("div.card.featured", curve)),
    experimentTable(),
  ];
}

// Shows the run in progress against the best, or else the best against the baseline.
function featuredCurve() {
  const { running, best, prefix = "" } = data.head;
  const baseline = curveOf(`${prefix}0`);
  const ofTheBest = best && curveOf(prefix + best);
  const live = running.map((run) => curveOf(run.name)).find((curve) => curve?.isRunning);
  const other = (name, own) => [curveOf(name, own.seed)].find((curve) => curve?.label !== own.label);
  if (live) return lossChart("featured", "Loss, as it trains", live, other(best, live));
  const own = ofTheBest || baseline;
  return own && lossChart("featured", "Loss of the best", own, other(`${prefix}0`, own));
}

function findings() {
  const found = part("findings");
  if (!found) return h("p.note", "Working it out…");
  const tradeoffs = found.tradeoffs.filter(({ points }) => points.every(([name]) => data.byName.has(name)));
  return [
    h("section.card", { key: "facts" }, factList(found.facts)),
    tradeoffs.map((each) => h("div.card", tradeoffChart(each))),
    found.sections.map((section) => h("section.card", { key: section.title }, h("h2", section.title), sectionTable(section))),
  ];
}

// A column whose name starts with ">" holds figures, and some hold the names of experiments.
function sectionTable({ columns, rows }) {
  if (!columns.length) return h("ul", rows.map(([line]) => h("li", prose(line))));
  const kind = (index) => ({ class: columns[index].startsWith(">") && "number" });
  const cell = (text, index) => {
    const holdsNames = [">#", "Latest"].includes(columns[index]) && text;
    return h("td", kind(index), prose(holdsNames ? text.replace(/(^|, )/g, "$1#") : text));
  };
  return h("div.wide", h("table",
    h("thead", h("tr", columns.map((name, index) => h("th", kind(index), name.replace(/^>/, ""))))),
    h("tbody", rows.map((row) => h("tr", row.map(cell)))),
  ));
}

function constants() {
  const tuned = tunedConstants();
  if (!tuned.length) return h("p.note", "No experiment has changed a numeric constant.");
  const menu = [["", "The most tuned"], ...tuned.map(([name, rows]) => [name, `${name} (${rows.length})`])];
  const chosen = tuned.filter(([name]) => name === view.constant);
  return [
    h("div.controls",
      select("Constant", menu, chosen[0]?.[0] ?? "", (constant) => change({ constant })),
      h("span.note", "Each point is an experiment that set the constant, or its parent. They may differ in more than that."),
    ),
    h("div.charts.many", (chosen.length ? chosen : tuned.slice(0, MOST_CONSTANTS)).map(([name, rows]) =>
      h("div.card", { key: name }, constantChart(name, rows)),
    )),
  ];
}

// Lists each experiment that was built on, with its children. The line of keeps goes on at the same depth.
function families() {
  const children = new Map();
  const roots = [];
  let lastKept;
  for (const row of data.rows) {
    const parent = row.status === "baseline" ? undefined : (data.byName.get(row.parent) ?? lastKept);
    if (!parent) roots.push(row);
    else if (children.has(parent)) children.get(parent).push(row);
    else children.set(parent, [row]);
    if (row.best !== undefined) lastKept = row;
  }
  const found = [];
  const stack = roots.filter((row) => row.status === "baseline" || children.has(row)).map((row) => [0, row]).reverse();
  while (stack.length) {
    const [depth, parent] = stack.pop();
    const own = children.get(parent) ?? [];
    found.push({ depth, parent, children: own });
    const heir = own.findLast((row) => row.status === "keep");
    if (heir) stack.push([depth, heir]);
    const branches = own.filter((row) => row !== heir && (children.has(row) || row.status === "keep"));
    for (const row of branches.reverse()) stack.push([depth + 1, row]);
  }
  return found;
}

function tree() {
  const chip = (row) => link(row.name, row.name, { key: row.name, class: `badge ${toneOf(row)}`, title: `${row.outcome}: ${row.description}` });
  const family = ({ depth, parent, children }) =>
    h("div.family", { key: parent.name, "data-tone": toneOf(parent), style: `margin-left: ${1.4 * Math.min(depth, 8)}rem` },
      h("p", link(parent.name), " ", parent.description, " ", h("span.note", scoreOf(parent))),
      h("p.chips", children.length > MOST_CHIPS && h("span.note", `${children.length - MOST_CHIPS} earlier, and`), children.slice(-MOST_CHIPS).map(chip)),
    );
  return h("section.card", { id: "families" },
    h("p.note", "Each experiment that was built on, with those that started from it."),
    families().map(family),
  );
}
