// The page is described afresh on every change, and `patch` touches only what differs. That keeps the scroll, the
// selection and the focus. Text only ever becomes a text node, so nothing that an agent wrote can become markup.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "circle", "text"]);

// Describes an element, as in h("p.note", {title: "…"}, "text"). The attributes may be left out.
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object && !rest[0].tag ? rest.shift() : {};
  const allClasses = [...classes, attributes.class].filter(Boolean).join(" ");
  const children = rest.flat(Infinity).filter((child) => child || child === 0);
  return { tag, attributes: { ...attributes, class: allClasses || null }, children };
}

// Makes the children of `parent` match their descriptions. A child is recognised by its `key`, or else by its
// tag, its class and its order among those that are alike.
function patch(parent, descriptions) {
  const old = new Map([...parent.childNodes].map((node) => [node.key, node]));
  const counts = new Map();
  const nodes = descriptions.filter((each) => each || each === 0).map((description) => {
    const { tag, attributes } = description;
    const kind = tag ? `${tag} ${attributes.key ?? attributes.class}` : "text";
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const key = `${kind} ${counts.get(kind)}`;
    const node = old.get(key) ?? create(tag);
    old.delete(key);
    node.key = key;
    return [node, description];
  });
  for (const node of old.values()) node.remove();
  let next = parent.firstChild;
  for (const [node, description] of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (description.tag) update(node, description);
    else if (node.data !== String(description)) node.data = description;
  }
}

function create(tag) {
  if (!tag) return document.createTextNode("");
  return SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

// An element with `draw` fills itself. `drawn` is called once its children are in place.
function update(element, { attributes: { key, draw, drawn, value, ...attributes }, children }) {
  const before = element.described ?? {};
  for (const name in { ...before, ...attributes }) {
    const wanted = attributes[name];
    if (wanted === before[name]) continue;
    if (name.startsWith("on")) element[name] = wanted;
    else if (wanted == null || wanted === false) element.removeAttribute(name);
    else element.setAttribute(name, wanted === true ? "" : wanted);
  }
  element.described = attributes;
  if (draw) draw(element);
  else patch(element, children);
  if (value !== undefined && element.value !== value) element.value = value;
  drawn?.(element);
}

function toggle(label, isOn, onclick) {
  return h("button", { type: "button", key: label, "aria-pressed": String(isOn), onclick }, label);
}

// `options` are pairs of a value and its label.
function select(label, options, value, choose) {
  const attributes = { "aria-label": label, key: label, value: String(value), onchange: (e) => choose(e.target.value) };
  return h("select", attributes, options.map(([each, text]) => h("option", { value: String(each) }, text)));
}

function factList(facts, prefix) {
  return h("dl", facts.map(([name, text]) => h("div", { key: name }, h("dt", name), h("dd", prose(text, prefix)))));
}

// Turns each mention of an experiment into a link, and `commands` into code.
function prose(text, prefix = data.head.prefix ?? "") {
  return text.split(/(`[^`]+`|#(?:[\w.-]+\/)?\d+\b)/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    if (piece.startsWith("`")) return h("code", piece.slice(1, -1));
    const name = [prefix + piece.slice(1), piece.slice(1)].find(exists);
    return name ? link(name, piece) : piece;
  });
}

function link(name, text = `#${name}`, attributes = {}) {
  return h("a", { href: `#e${name}`, ...attributes }, text);
}
