// One chart, with titled axes, hover, zoom and log scales, by mouse, touch or keyboard.
//
// A series has a `label`, a `class`, a `shape` ("line", "steps" or "dots") and `points`. A point has `x` and `y`, and
// may have the `row` that a click opens. `describe(point, series)` gives the lines of the tooltip.

const MARGIN = { top: 12, right: 14, bottom: 42 };
const CROWD = 500; // dots in a series, above which only one is drawn in each cell
const CELL = 5; // pixels
const chartStates = new Map();

function chart(spec) {
  if (!chartStates.has(spec.id)) chartStates.set(spec.id, {});
  const state = chartStates.get(spec.id);
  const draw = (element) => {
    Object.assign(state, { spec, element });
    drawChart(state);
  };
  return h("figure.chart", { key: spec.id, "data-chart": spec.id, draw });
}

function drawChart(state) {
  const { spec, element } = state;
  const width = element.clientWidth;
  if (!width) return;
  const height = innerWidth < 560 ? 230 : 270;
  const xs = extent(spec.series, "x");
  const ys = extent(spec.series, "y");
  const [canLogX, canLogY] = [Boolean(spec.offersLogX) && xs[0] > 0, ys[0] > 0];
  const [isLogX, isLogY] = [canLogX && Boolean(state.isLogX), canLogY && Boolean(state.isLogY)];
  const yRange = state.zoom?.y ?? padded((!isLogY && spec.yRange) || ys, isLogY, 0.07);
  const y = scale(yRange, height - MARGIN.bottom, MARGIN.top, isLogY, 6);
  const left = 30 + 6.6 * Math.max(3, ...y.ticks.map(([, label]) => label.length));
  const xRange = state.zoom?.x ?? padded(xs, isLogX, 0.025);
  const x = scale(xRange, left, width - MARGIN.right, isLogX, Math.max(5, width / 110), spec.hasWholeX);
  Object.assign(state, { x, y });

  const set = (choices) => () => drawChart(Object.assign(state, choices));
  const tools = [
    state.zoom && h("button", { type: "button", onclick: set({ zoom: null }) }, "Reset zoom"),
    canLogX && toggle("Log x", isLogX, set({ isLogX: !isLogX, zoom: null })),
    canLogY && toggle(spec.offersLogX ? "Log y" : "Log", isLogY, set({ isLogY: !isLogY, zoom: null })),
  ];
  const [top, bottom] = [y.end, y.start];
  const plot = { x: left, y: top - 6, width: x.end - left, height: bottom - top + 12 };
  const help = "Arrow keys visit the points, Enter opens one, and plus and minus zoom.";
  const attributes = { width, height, tabindex: 0, role: "application", "aria-label": `${spec.title}. ${help}` };
  patch(element, [
    h("figcaption", h("h2", prose(spec.title)), h("span.tools", tools)),
    h("svg", { ...attributes, ...chartEvents(state) },
      h("path.grid", { d: y.ticks.map(([at]) => `M${left} ${y.to(at)}H${x.end}`).join("") }),
      h("path.rule", { d: `M${left} ${bottom}H${x.end}` + x.ticks.map(([at]) => `M${x.to(at)} ${bottom}v4`).join("") }),
      y.ticks.map(([at, label]) => h("text.y-tick", { x: left - 7, y: y.to(at) + 4 }, label)),
      x.ticks.map(([at, label]) => h("text.x-tick", { x: x.to(at), y: bottom + 18 }, label)),
      h("text.axis-title", { x: (left + x.end) / 2, y: height - 5 }, spec.xTitle),
      h("text.axis-title", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }, spec.yTitle),
      // The inner element clips what a zoom has pushed outside the axes.
      h("svg", { ...plot, viewBox: Object.values(plot).join(" ") }, spec.series.map((each) => drawSeries(each, state))),
      h("g", { draw: (layer) => (state.layer = layer) }),
    ),
    h("p.legend", spec.series.filter((each) => each.label && each.points.length).map(legendEntry)),
    h("div.tooltip", { role: "status", draw: (tooltip) => (state.tooltip = tooltip) }),
  ]);
  drawPointer(state);
}

function legendEntry(series) {
  return h("span", h("i", { class: `${series.class} ${series.shape}` }), prose(series.label));
}

function extent(series, axis) {
  let [low, high] = [Infinity, -Infinity];
  for (const { points } of series) {
    for (const point of points) {
      const value = axis === "x" ? point.x : point.y;
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return low <= high ? [low, high] : [0, 1];
}

function padded([low, high], isLog, share) {
  if (isLog) return padded([Math.log(low), Math.log(high)], false, share).map(Math.exp);
  const margin = Math.max(share * (high - low), 1e-12 * Math.abs(low));
  const room = high > low ? margin : Math.abs(low) / 100 || 1;
  return [low - room, high + room];
}

// Maps values to the pixels from `start` to `end`, and back.
function scale([low, high], start, end, isLog, tickCount, isWhole) {
  const [bend, unbend] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const [first, span] = [bend(low), bend(high) - bend(low)];
  return {
    start, end, low, high,
    to: (value) => Math.round(10 * (start + ((end - start) * (bend(value) - first)) / span)) / 10,
    from: (pixel) => unbend(first + (span * (pixel - start)) / (end - start)),
    ticks: isLog && high > 8 * low ? logTicks(low, high, tickCount) : evenTicks(low, high, tickCount, isWhole),
  };
}

function evenTicks(low, high, count, isWhole) {
  const least = Math.max((high - low) / (count + 1), isWhole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= least * 0.999);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => {
    const at = (first + index) * step + 0;
    return [at, decimals > 8 || step > 1e12 ? brief(at) : withDecimals(at, decimals)];
  });
}

function logTicks(low, high, count) {
  const decades = Math.log10(high / low);
  const stride = Math.ceil(decades / count);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power += stride) {
    for (const factor of 3 * decades <= count + 2 ? [1, 2, 5] : [1]) ticks.push(factor * 10 ** power);
  }
  return ticks.filter((at) => at >= low && at <= high).map((at) => [at, brief(at)]);
}

function brief(value, digits = 6) {
  return String(Number(value.toPrecision(digits)));
}

// A dot beyond the range stays at its edge, and one without a score lies on the bottom axis.
function pixelOf(point, { x, y }) {
  const up = point.y === undefined ? y.start : Math.min(y.start, Math.max(y.end, y.to(point.y)));
  return [x.to(point.x), up];
}

// A whole series is one or two paths, so that thousands of points cost no more elements than ten.
function drawSeries(series, state) {
  const { x, y } = state;
  const { shape, points } = series;
  if (shape !== "dots") {
    const d = points.map((point, index) => {
      const [across, up] = [x.to(point.x), y.to(point.y)];
      if (index === 0) return `M${across} ${up}`;
      return shape === "steps" ? `H${across}V${up}` : `L${across} ${up}`;
    });
    const line = h("path.line", { class: series.class, d: d.join("") });
    return series.spread ? [band(series, state), line] : line;
  }
  const marks = { dots: [], outlines: [] };
  const isCrowded = points.length > CROWD;
  const taken = new Set();
  for (const point of points) {
    const [across, up] = pixelOf(point, state);
    if (across < x.start || across > x.end) continue;
    if (isCrowded) {
      const cell = Math.round(across / CELL) * 1000 + Math.round(up / CELL);
      if (taken.has(cell)) continue;
      taken.add(cell);
    }
    if (point.y === undefined) marks.outlines.push(`M${across} ${up - 9}v9`);
    else if (point.y > y.high) marks.outlines.push(`M${across - 3.5} ${up + 3}l3.5 -6l3.5 6z`);
    else if (point.y < y.low) marks.outlines.push(`M${across - 3.5} ${up - 3}l3.5 6l3.5 -6z`);
    else marks.dots.push(`M${across} ${up}h.01`);
  }
  const paths = Object.entries(marks).map(([kind, d]) => h("path", { class: kind, d: d.join("") }));
  return h("g", { class: isCrowded ? `${series.class} crowded` : series.class }, paths);
}

// Shades `spread` on either side of a line of steps.
function band({ points, spread, class: tone }, { x, y }) {
  const boxes = points.slice(1).map((next, index) => {
    const { x: from, y: level } = points[index];
    const [top, bottom] = [level + spread, level - spread].map((value) => y.to(Math.max(value, y.low)));
    return `M${x.to(from)} ${top}H${x.to(next.x)}V${bottom}H${x.to(from)}z`;
  });
  return h("path.band", { class: tone, d: boxes.join("") });
}

function visiblePoints({ spec, x }) {
  return spec.series.flatMap((series, index) =>
    series.isGuide ? [] : series.points.filter((p) => p.x >= x.low && p.x <= x.high).map((point) => ({ point, index })),
  );
}

function nearest(state, [across, up]) {
  let [found, least] = [null, 60];
  for (const each of visiblePoints(state)) {
    const [a, b] = pixelOf(each.point, state);
    const distance = Math.hypot(a - across, b - up);
    if (distance < least) [found, least] = [each, distance];
  }
  return found;
}

function drawPointer(state) {
  const { hover, drag, spec, layer, tooltip, element } = state;
  const series = hover && spec.series[hover.index];
  const [cx, cy] = series ? pixelOf(hover.point, state) : [];
  const box = drag?.to && dragBox(state);
  patch(layer, [
    series && h("circle.ring", { cx, cy, r: 7 }),
    box && h("rect.drag", { x: box.left, y: box.top, width: box.right - box.left, height: box.bottom - box.top }),
  ]);
  patch(tooltip, series ? spec.describe(hover.point, series).filter(Boolean).map((line) => h("div", line)) : []);
  if (!series) return;
  const left = Math.max(0, Math.min(cx - tooltip.offsetWidth / 2, element.clientWidth - tooltip.offsetWidth));
  tooltip.style.translate = `${left}px ${cy + element.firstChild.offsetHeight + 14}px`;
}

// A flat drag zooms across only.
function dragBox({ drag: { from, to }, y }) {
  const [left, right] = [from[0], to[0]].sort((a, b) => a - b);
  const [top, bottom] = Math.abs(from[1] - to[1]) < 20 ? [y.end, y.start] : [from[1], to[1]].sort((a, b) => a - b);
  return { left, right, top, bottom };
}

function zoomTo(state, { left, right, top, bottom }) {
  const { x, y } = state;
  const zoom = { x: [x.from(left), x.from(right)], y: [y.from(bottom), y.from(top)] };
  const isResolvable = ([low, high]) => high - low > 1e-12 * Math.abs(low);
  if (Object.values(zoom).every(isResolvable)) drawChart(Object.assign(state, { zoom }));
}

function chartEvents(state) {
  const place = (event) => {
    const { left, top } = event.currentTarget.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const show = (choices) => drawPointer(Object.assign(state, choices));
  const clear = () => show({ hover: null, drag: null });
  return {
    onpointerdown(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      show({ drag: { from: place(event) }, hover: nearest(state, place(event)) });
    },
    onpointermove(event) {
      const [at, from] = [place(event), state.drag?.from];
      if (from && Math.abs(at[0] - from[0]) > 8) show({ drag: { from, to: at }, hover: null });
      else show({ hover: nearest(state, at) });
    },
    onpointerup() {
      const box = state.drag?.to && dragBox(state);
      show({ drag: null });
      if (box) zoomTo(state, box);
      else openHovered(state);
    },
    onpointerleave: (event) => event.pointerType === "touch" || clear(),
    onpointercancel: clear,
    onblur: clear,
    ondblclick: () => drawChart(Object.assign(state, { zoom: null })),
    onkeydown: (event) => chartKey(state, event),
  };
}

function openHovered({ hover }) {
  if (hover?.point.row) location.hash = `e${hover.point.row.name}`;
}

function chartKey(state, event) {
  const { x, y, hover } = state;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (step) {
    const points = visiblePoints(state).sort((a, b) => a.point.x - b.point.x);
    const at = points.findIndex((each) => each.index === hover?.index && each.point.x === hover.point.x && each.point.y === hover.point.y);
    drawPointer(Object.assign(state, { hover: points.at(at < 0 ? Math.min(0, step) : (at + step) % points.length) }));
  } else if (event.key === "+" || event.key === "=") {
    const [across, up] = hover ? pixelOf(hover.point, state) : [(x.start + x.end) / 2, (y.start + y.end) / 2];
    const [left, right, top, bottom] = [x.start + across, x.end + across, y.end + up, y.start + up].map((sum) => sum / 2);
    zoomTo(state, { left, right, top, bottom });
  } else if (event.key === "-") drawChart(Object.assign(state, { zoom: null }));
  else if (event.key === "Enter") openHovered(state);
  else return;
  event.preventDefault();
}
