// Draws the page from `data` and `view`, and follows the address: `#e7` is an experiment, and `#tree` a tab.

const root = document.getElementById("page");
const narrow = matchMedia("(max-width: 60rem)");

function render() {
  if (!data.head) return patch(root, [staleNotice()]);
  inView.clear();
  const anchor = rowBeingRead();
  const before = anchor?.getBoundingClientRect().top;
  const isCovered = view.open !== null && narrow.matches;
  document.title = tabTitle();
  document.body.classList.toggle("has-panel", view.open !== null);
  patch(root, [
    h("main", { inert: isCovered },
      h("header", { class: data.head.state === "log" && "of-a-log" }, topBar(), claimCard(), tiles(), data.head.state !== "log" && nowCard()),
      data.head.claim && [tabs(), h("div.tab", { key: view.tab }, TABS[view.tab][1]())],
    ),
    view.open !== null && experimentPanel(view.open),
    staleNotice(),
  ]);
  const moved = anchor?.isConnected ? anchor.getBoundingClientRect().top - before : 0;
  if (moved && document.activeElement.id !== "filter") scrollBy(0, moved);
}

// New rows arrive above the reader, and not every browser holds its place for them.
function rowBeingRead() {
  const body = document.querySelector("#experiments tbody");
  if (!body || body.getBoundingClientRect().top >= 0) return undefined;
  return [...body.rows].find((row) => row.getBoundingClientRect().top >= 0);
}

let opener = null; // the element that gets the focus back when the panel closes

function followAddress() {
  const address = unescapeAddress(location.hash.slice(1));
  const wasOpen = view.open !== null;
  if (!wasOpen) opener = document.activeElement;
  if (address.startsWith("e")) change({ open: address.slice(1) });
  else change({ open: null, awaited: null, tab: Object.hasOwn(TABS, address) ? address : "overview" });
  if (view.open !== null) document.getElementById("experiment")?.focus({ preventScroll: true });
  else if (wasOpen) opener?.focus({ preventScroll: true });
}

function unescapeAddress(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

addEventListener("hashchange", followAddress);
addEventListener("resize", render);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && view.open !== null) location.hash = view.tab;
  const filter = document.getElementById("filter");
  if (event.key === "/" && filter && !event.target.matches("input")) {
    event.preventDefault();
    filter.focus();
  }
});

restoreTheme();
if (isLive) {
  follow();
} else {
  data.head = embedded.head;
  takeRows(embedded.rows);
}
followAddress();
