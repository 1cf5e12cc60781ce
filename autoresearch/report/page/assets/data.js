// What the page knows. The static page has all of it from the start, and the live page asks its server.

const embedded = JSON.parse(document.getElementById("data").textContent);
const isLive = embedded === null;
const data = { head: null, rows: [], byName: new Map(), edition: "", revisions: 0, events: 0, stale: null };
const fetched = new Map(); // the parts, by path, each with the count of events at which it was asked for
const inView = new Set(); // the paths that the last drawing used

// What the reader has chosen. No update changes it.
const view = { tab: "overview", open: null, filter: "", status: "", sort: "order", sign: -1, shown: 50 };

function change(choices) {
  Object.assign(view, choices);
  render();
}

const sessionStarts = new Map();

function takeRows(rows) {
  for (const row of rows) {
    const prefix = prefixOf(row.name);
    if (!sessionStarts.has(prefix)) sessionStarts.set(prefix, row.position);
    row.order = sessionStarts.get(prefix) + Number(row.name.slice(prefix.length)); // verdicts may come out of order
    data.rows[row.position] = row;
    data.byName.set(row.name, row);
  }
}

function exists(name) {
  return data.byName.has(name) || (isLive && /^\d+$/.test(name) && Number(name) < data.head.opened);
}

// In a log of several sessions a name starts with its session's tag, as in `dec25/7`.
function prefixOf(name) {
  return name.slice(0, name.lastIndexOf("/") + 1);
}

const numberFormats = new Map();

function withDecimals(value, decimals) {
  if (!numberFormats.has(decimals)) {
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    numberFormats.set(decimals, new Intl.NumberFormat("en-US", digits));
  }
  return numberFormats.get(decimals).format(value);
}

function scoreOf(row) {
  if (row.score === undefined) return "";
  return data.head.decimals === null ? row.printed : withDecimals(row.score, data.head.decimals);
}

// Returns a part such as `experiment/7`: null if there is none, and undefined while it is on its way.
function part(path) {
  if (!isLive) return embedded.parts[path] ?? null;
  inView.add(path);
  if (!fetched.has(path)) {
    fetched.set(path, {});
    fetchPart(path).then(render, () => {}); // the next update asks again
  }
  return fetched.get(path).value;
}

async function fetchPart(path) {
  const { edition, events } = data;
  const value = await ask(path);
  if (edition === data.edition) fetched.set(path, { value, events });
}

class Refused extends Error {}
class Unavailable extends Error {}

async function ask(path) {
  const response = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(20000) });
  if (response.status === 403) throw new Refused();
  if (response.status === 404) return null;
  if (!response.ok) throw new Unavailable(await response.text());
  return response.json();
}

async function catchUp() {
  const news = await ask(`news?edition=${data.edition}&revisions=${data.revisions}`);
  if (news === null) throw new Refused();
  const isNewEdition = news.edition !== data.edition;
  if (isNewEdition) {
    data.rows = [];
    data.byName.clear();
  }
  takeRows(news.rows);
  Object.assign(data, { head: news.head, edition: news.edition, revisions: news.revisions, events: news.events });
  Object.assign(data, { stale: null, heardAt: new Date() });
  const growing = news.head.running.map((run) => `curves/${run.name}`);
  for (const path of fetched.keys()) if (!inView.has(path)) fetched.delete(path);
  const outdated = (path) => isNewEdition || fetched.get(path)?.events !== data.events || growing.includes(path);
  await Promise.all([...inView].filter(outdated).map(fetchPart));
}

async function follow() {
  let isRefused = false;
  try {
    await catchUp();
  } catch (error) {
    isRefused = error instanceof Refused;
    data.stale = whatToDo(error);
  }
  // A new server has a new token, so asking it again is of no use.
  if (!isRefused) setTimeout(follow, document.hidden ? 5000 : 1000);
  render();
}

function whatToDo(error) {
  if (error instanceof Refused) return "`autoresearch status --web` was started again. Open the new address that it printed.";
  if (error instanceof Unavailable) return error.message;
  return "Its server does not answer. Check your ssh tunnel, or run `autoresearch status --web` again and open the new address.";
}
