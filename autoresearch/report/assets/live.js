
// The live page. The server renders and escapes every part, and this only puts them in their places.
let seen = { session: "", version: "" };

async function ask(path) {
  const response = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(60000) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

async function update() {
  const news = await ask(`news?${new URLSearchParams({ ...seen, rows: rows.length })}`);
  document.getElementById("now").innerHTML = news.now;
  document.title = news.title;
  if (news.session !== seen.session) rows.splice(0).forEach((row) => row.remove());
  seen = { session: news.session, version: news.version };
  if (news.overview === null) return;
  document.getElementById("overview").innerHTML = news.overview;
  const added = document.createElement("tbody");
  added.innerHTML = news.rows;
  for (const row of [...added.rows]) {
    rows.push(row);
    table.tBodies[0].append(row);
  }
  applyFilter();
}

async function follow() {
  const lost = document.getElementById("lost");
  try {
    if (!document.hidden) await update();
    lost.hidden = true;
  } catch {
    lost.hidden = false;
  }
  setTimeout(follow, 1000);
}

async function fill({ target }) {
  if (!target.open) return;
  try {
    target.lastElementChild.innerHTML = await ask(`experiment?number=${target.dataset.experiment}`);
  } catch {
    target.lastElementChild.textContent = "No answer. Close this and open it again.";
  }
}

table.addEventListener("toggle", fill, true);
follow();
