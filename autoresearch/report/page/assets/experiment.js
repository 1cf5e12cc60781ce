// One experiment, in a panel of its own: first the verdict, the hypothesis and the diff, and then the evidence.
// What a later event can add stands below the diff, so that the diff stays where it is.

function experimentPanel(name) {
  const row = data.byName.get(name);
  const detail = exists(name) ? part(`experiment/${name}`) : null;
  const prefix = prefixOf(name);
  if (!row) view.awaited = name;
  const description = row?.description ?? detail?.description ?? "";
  return h("aside", { id: "experiment", key: name, tabindex: -1, "aria-label": `Experiment ${name}` },
    h("div.bar",
      h("b", `#${name}`),
      exists(name) && badge(row ?? { outcome: "no verdict yet" }),
      h("span.place", row && scoreOf(row) && `${data.head.metric} ${scoreOf(row)}`),
      h("a.button", { href: `#${view.tab}` }, "Close"),
    ),
    h("div.body",
      h("h2.title", exists(name) ? prose(description, prefix) : "There is no such experiment."),
      (row?.reason || detail) && h("p.verdict", { key: "verdict", class: view.awaited === name && "awaited" },
        prose(row?.reason ?? "It is still being measured.", prefix),
      ),
      detail?.hypothesis && titled("Hypothesis", h("p.hypothesis", prose(detail.hypothesis, prefix))),
      detail?.diff.length > 0 && titled("Diff", diffBox(detail.diff)),
      detail && evidence(name, row, detail),
      !isLive && row?.reason && !detail?.output &&
        h("p.note", prose(`This page leaves out the rest, to stay small. \`autoresearch show ${name}\` has it.`)),
    ),
  );
}

function titled(title, ...contents) {
  return h("section", { key: title }, h("h3", title), contents);
}

function diffBox(lines) {
  return h("pre.diff", lines.map(([kind, text], index) => h("span", { key: index, class: kind }, `${text}\n`)));
}

function evidence(name, row, detail) {
  const prefix = prefixOf(name);
  const output = (detail.output?.length > 0 || detail.isWithheld) && titled("Output", outputBox(detail));
  const hasFailed = row && row.score === undefined;
  const constants = Object.keys(row?.constants ?? {}).slice(0, 2);
  const tuned = constants.length ? tunedConstants().filter(([each, rows]) => constants.includes(each) && rows.length > 1) : [];
  return [
    hasFailed && output,
    comparison(name, detail.parent === null ? "" : prefix + detail.parent),
    detail.suite && titled("Benchmarks, against its parent", sectionTable(detail.suite)),
    tuned.map(([each, rows]) => constantChart(each, rows, "panel")),
    detail.runs.length > 0 && titled("Runs",
      h("details.runs", h("summary", detail.seeds), factList(detail.runs)),
      detail.metrics.length > 0 && h("details.metrics", h("summary", "Other figures of the latest run"), factList(detail.metrics)),
    ),
    !hasFailed && output,
    titled("About", factList(detail.facts, prefix)),
  ];
}

function outputBox({ output, errorLine, isWithheld }) {
  // It opens at the error, or else at the end. After that the scroll is the reader's.
  const drawn = (box) => {
    if (box.openedAt === errorLine) return;
    box.openedAt = errorLine;
    const line = box.querySelector(".error");
    box.scrollTop = line ? line.offsetTop + line.offsetHeight - box.clientHeight + 40 : box.scrollHeight;
  };
  const lines = output.map((text, index) => h("span", { key: index, class: index === errorLine && "error" }, `${text}\n`));
  return [
    isWithheld && h("p.note", "The text of the output is withheld, since it could repeat a hidden file."),
    lines.length > 0 && h("pre.output", { tabindex: 0, drawn }, lines),
  ];
}

// Lays this experiment's curve over any other. By default that is its parent's, on the same seed.
function comparison(name, parent) {
  if (view.compare?.name !== name) view.compare = { name, against: parent };
  const choice = view.compare;
  const own = curveOf(name, choice.seed);
  if (!own) return null;
  const against = choice.against.trim().replace(/^#/, "");
  const other = curveOf(exists(against) ? against : prefixOf(name) + against, choice.otherSeed ?? own.seed);
  const choose = (choices) => change({ compare: { ...choice, ...choices } });
  const seedMenu = (label, curve, key) =>
    select(label, curve.seeds.map((seed) => [seed, `seed ${seed}`]), curve.seed, (seed) => choose({ [key]: Number(seed) }));
  const oninput = (event) => choose({ against: event.target.value, otherSeed: undefined });
  return h("section", { key: "curves" },
    lossChart(`loss ${name}`, "Loss curve", own, other, choice.showsDifference),
    h("div.controls",
      seedMenu("Its seed", own, "seed"),
      h("label", "against #", h("input", { id: "against", size: 4, value: choice.against, oninput })),
      other ? seedMenu("The other's seed", other, "otherSeed") : against && h("span.note", "no such curve"),
      other && toggle("Difference", Boolean(choice.showsDifference), () => choose({ showsDifference: !choice.showsDifference })),
    ),
  );
}
