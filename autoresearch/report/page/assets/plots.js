// The page's charts: the night's progress, loss curves, a constant's scores, and trade-offs.

const TONES = new Map([["kept", "good"], ["baseline", "plain"], ["crashed", "bad"], ["withdrawn", "bad"], ["in doubt", "unsure"]]);

function toneOf(row) {
  return TONES.get(row.outcome) ?? "dim";
}

function scoreTitle() {
  const { metric, better } = data.head;
  return better ? `${metric}, ${better} is better` : metric;
}

function describeRow({ row }) {
  return [`#${row.name} ${row.outcome} ${scoreOf(row)}`, row.description, row.reason];
}

// Groups points by what became of their experiments. A later series is drawn over an earlier one.
function byOutcome(points) {
  const labels = { dim: "not kept", bad: "did not hold", unsure: "in doubt", plain: "baseline", good: "kept" };
  const series = Object.fromEntries(
    Object.entries(labels).map(([tone, label]) => [tone, { label, class: tone, shape: "dots", points: [] }]),
  );
  const crashes = { label: "crashed", class: "bad rug", shape: "dots", points: [] };
  for (const point of points) (point.y === undefined ? crashes : series[toneOf(point.row)]).points.push(point);
  return [crashes, ...Object.values(series)];
}

// One wild score must not flatten the rest, so the range holds the keeps and the bulk of the others.
function usualRange(points) {
  const stride = Math.ceil(points.length / 200);
  const sample = points.filter((point, index) => index % stride === 0 && point.y !== undefined).map((point) => point.y);
  const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
  const middle = median(sample);
  const spread = median(sample.map((score) => Math.abs(score - middle)));
  const [low, high] = extent([{ points: points.filter((point) => point.row.best !== undefined) }], "y");
  const reach = Math.max(8 * spread, (high - low) / 2) || Infinity;
  const isUsual = (point) => point.row.best !== undefined || Math.abs(point.y - middle) <= reach;
  return extent([{ points: points.filter(isUsual) }], "y");
}

function progressChart() {
  const points = [];
  const steps = [];
  for (const row of data.rows) {
    if (row.score !== undefined || row.status === "crash") points.push({ x: row.position, y: row.score, row });
    if (row.best !== undefined) steps.push({ x: row.position, y: row.best });
  }
  if (steps.length) steps.push({ x: data.rows.length - 1, y: steps.at(-1).y });
  const tone = data.head.claim.tone === "bad" ? "dim" : "good";
  const spread = data.head.noise;
  const best = { label: spread ? "best ± noise" : "best", class: tone, shape: "steps", points: steps, spread, isGuide: true };
  return chart({
    id: "progress",
    title: "Progress",
    xTitle: "Experiments, in the order of their verdicts",
    yTitle: scoreTitle(),
    hasWholeX: true,
    yRange: usualRange(points),
    series: [best, ...byOutcome(points)],
    describe: describeRow,
  });
}

// Returns a curve's loss at some progress, between its two nearest points.
function lossAt(points, progress) {
  const after = points.findIndex(([at]) => at >= progress);
  if (after < 0 || points[0][0] > progress) return undefined;
  if (points[after][0] === progress) return points[after][1];
  const [[x0, y0], [x1, y1]] = [points[after - 1], points[after]];
  return y0 + ((y1 - y0) * (progress - x0)) / (x1 - x0);
}

// Picks the curve of a seed if there is one, and else the one that is growing, or the first.
function curveOf(name, seed) {
  const curves = (exists(name) && part(`curves/${name}`)) || [];
  const curve = curves.find((each) => each.seed === seed) ?? curves.find((each) => each.isRunning) ?? curves[0];
  return curve && { ...curve, label: `#${name}, seed ${curve.seed}`, seeds: curves.map((each) => each.seed) };
}

function lossChart(id, title, own, other, showsDifference) {
  const line = (curve, tone) => ({
    label: curve.label, class: tone, shape: "line", points: curve.points.map(([at, y]) => ({ x: 100 * at, y })),
  });
  const spec = { id, title, xTitle: "Progress of the run, %", yTitle: "Loss" };
  const heading = (point) => `${brief(point.x, 3)}% of the run`;
  if (showsDifference && other) {
    const differences = own.points.map(([at, loss]) => [at, loss - lossAt(other.points, at)]);
    const curve = line({ label: `${own.label}, less ${other.label}`, points: differences.filter(([, y]) => !isNaN(y)) }, "accent");
    const zero = { class: "dim", shape: "line", isGuide: true, points: curve.points.map(({ x }) => ({ x, y: 0 })) };
    const describe = (point) => [heading(point), `Difference: ${brief(point.y, 3)}`];
    return chart({ ...spec, id: `${id}-difference`, yTitle: "Difference in loss", series: [zero, curve], describe });
  }
  const curves = [own, other].filter(Boolean);
  const describe = (point) => [
    heading(point),
    ...curves.map((curve) => [curve, lossAt(curve.points, point.x / 100)]).map(([{ label }, loss]) => loss !== undefined && `${label}: ${brief(loss, 4)}`),
  ];
  return chart({ ...spec, series: [other && line(other, "dim"), line(own, "accent")].filter(Boolean), describe });
}

// Returns the experiments that set each constant, the most tuned constant first.
function tunedConstants() {
  const found = new Map();
  for (const row of data.rows) {
    for (const name in row.constants ?? {}) {
      if (!found.has(name)) found.set(name, []);
      found.get(name).push(row);
    }
  }
  return [...found].sort((a, b) => b[1].length - a[1].length);
}

function constantChart(name, rows, place = "constant") {
  const points = new Map();
  for (const row of rows) {
    const [before, after] = row.constants[name];
    const parent = data.byName.get(row.parent);
    if (parent?.score !== undefined && !points.has(parent)) points.set(parent, { x: before, y: parent.score, row: parent });
    if (row.score !== undefined || row.status === "crash") points.set(row, { x: after, y: row.score, row });
  }
  return chart({
    id: `${place} ${name}`,
    title: name,
    xTitle: `Value of ${name}`,
    yTitle: scoreTitle(),
    offersLogX: true,
    series: byOutcome(points.values()),
    describe: (point) => [`${name} = ${point.x}`, ...describeRow(point)],
  });
}

function tradeoffChart({ title, points }) {
  const dots = (label, tone, isWanted) => ({
    label, class: tone, shape: "dots",
    points: points.filter((point) => point[3] === isWanted).map(([name, x, y]) => ({ x, y, row: data.byName.get(name) })),
  });
  return chart({
    id: `tradeoff ${title}`,
    title: "Trade-offs",
    xTitle: title,
    yTitle: scoreTitle(),
    offersLogX: true,
    series: [dots("another is as good in every objective", "dim", false), dots("no other is", "good", true)],
    describe: (point) => [...describeRow(point), `${title.split(",")[0]}: ${brief(point.x, 4)}`],
  });
}
