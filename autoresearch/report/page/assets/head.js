// The first screen. Every box here has a fixed height, so that nothing moves when a run starts or ends.

const NO_CLAIM = { tone: "dim", finding: "No session yet", figure: "", doubts: [], lines: [] };

function stateName() {
  return data.stale ? "Stale" : data.head.stateName;
}

function tabTitle() {
  const { claim, place } = data.head;
  return [stateName(), claim?.finding, place || "autoresearch"].filter(Boolean).join(" · ");
}

function topBar() {
  return h("div.bar",
    h("span.state", { id: "state", key: "state", class: data.stale ? "stale" : data.head.state }, stateName()),
    h("span.place", data.head.place),
    h("button", { type: "button", id: "theme", onclick: switchTheme }, isDark() ? "Light" : "Dark"),
  );
}

function claimCard() {
  const { tone, finding, figure, doubts, lines } = data.head.claim ?? NO_CLAIM;
  return h("section.card", { id: "claim", key: "claim", class: tone, "aria-label": "The claim" },
    h("h1", { key: "finding", class: finding.length > 45 && "long" }, finding),
    h("p.figure", figure),
    doubts.map((line) => h("p.doubt", prose(line))),
    lines.map((line) => h("p.note", prose(line))),
  );
}

function tiles() {
  return h("section", { id: "tiles", "aria-label": "Figures" }, (data.head.tiles ?? []).map(({ label, value, note, isVoid }) =>
    h("div.tile",
      h("div.label", prose(label)),
      h("div.value", { class: [isVoid && "void", value.length > 9 && "long"].filter(Boolean).join(" "), title: value }, value),
      h("div.note", note),
    ),
  ));
}

function nowCard() {
  const { now, running } = data.head;
  const latest = isLive && data.rows.at(-1);
  const run = ({ text, time, progress }) =>
    h("div.run",
      h("p", prose(text)),
      h("span.note", time),
      h("div.meter", h("div", { style: `width: ${100 * Math.min(1, progress ?? 0)}%` })),
    );
  return h("section.card", { id: "now", key: "now", class: data.stale && "stale", "aria-label": "The state of the night" },
    running.map(run),
    now.map((line) => h("p", prose(line))),
    latest && h("p.latest", "Latest: ", link(latest.name), ` ${latest.outcome}, ${latest.description ?? ""}`),
  );
}

function staleNotice() {
  const since = data.heardAt ? ` It last heard at ${data.heardAt.toLocaleTimeString()}. ` : " ";
  return data.stale && h("p", { id: "stale", role: "alert" }, h("b", "This page is stale."), since, prose(data.stale, ""));
}

function isDark() {
  const chosen = document.documentElement.style.colorScheme;
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function switchTheme() {
  const theme = isDark() ? "light" : "dark";
  document.documentElement.style.colorScheme = theme;
  withStorage((storage) => storage.setItem("autoresearch-theme", theme));
  render();
}

function restoreTheme() {
  withStorage((storage) => (document.documentElement.style.colorScheme = storage.getItem("autoresearch-theme") ?? ""));
}

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // A browser may forbid storage. The theme then lasts until a reload.
  }
}
