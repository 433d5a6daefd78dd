// The parts from which every section is built. Text from manifests reaches the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);

// element takes its children as nodes, texts and lists of them. It leaves out those that are empty.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) if (value) node.setAttribute(name, value);
  return node;
}

// prose shows what a rule has put between backticks as code.
function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, i) => (i % 2 ? element("code", "", part) : part)) : text;
}

const number = (n) => n.toLocaleString("en");
const plural = (n, noun, nouns = noun + "s") => `${number(n)} ${n === 1 ? noun : nouns}`;
const partOf = (n, total) => (n === total ? number(n) : `${number(n)} of ${number(total)}`);
const badge = (tone, text) => element("span", `badge ${tone}`, text);
const joined = (nodes, separator) => nodes.flatMap((node, i) => (i ? [separator, node] : [node]));

// link leads to the view after a change, which is a function where it depends on the view. Its address is kept current, so
// that it can be copied.
function link(change, className, ...children) {
  const node = element("a", className, children);
  node.change = typeof change === "function" ? change : () => change;
  node.href = addressOf(changed(node.change()));
  return node;
}

// linkToEntry opens an entry and scrolls to it. It keeps the filter, unless that hides the entry.
const linkToEntry = (id, isListed, ...children) =>
  link(() => ({ ...(!isListed && noFilter), open: [...new Set([...view.open, id])], at: id }), "", children);

// Paper has no links to follow, so it shows every row, and opens the entries that need it.
let printing = false;

// entry is a row that opens. Its content is drawn when it is first opened.
function entry({ id, className, summary, draw, printsOpen = false }) {
  const row = element("details", className, element("summary", "", summary));
  const drawOnce = () => row.childElementCount === 1 && row.append(draw());
  row.dataset.id = id;
  row.open = view.open.includes(id) || (printing && printsOpen);
  if (row.open) drawOnce();
  row.addEventListener("toggle", () => {
    if (row.open) drawOnce();
    if (printing || !row.isConnected || row.open === view.open.includes(id)) return;
    keep(row.open ? { open: [...view.open, id], at: id } : { open: view.open.filter((other) => other !== id) });
  });
  return row;
}

// shortened draws the first rows of a list and any that the view names, with a link to the rest. Its id is that of the list in the view.
function shortened({ id, things, limit, noun, draw, isNamed = () => false }) {
  const whole = printing || view.all.includes(id) || things.length <= limit + 2;
  const shown = whole ? things : things.filter((thing, i) => i < limit || isNamed(thing));
  const rows = shown.map(draw);
  rows[limit]?.setAttribute("data-rest", id);
  if (shown.length === things.length) return { rows };
  const more = link(() => ({ all: [...view.all, id] }), "more", `Show all ${plural(things.length, noun)}`);
  more.dataset.more = id;
  return { rows, more };
}

function shortList(tag, className, options) {
  const { rows, more } = shortened(options);
  return [rows.length > 0 && element(tag, className, rows), more];
}

function table(className, heads, rows) {
  const head = element(
    "tr",
    "",
    heads.map((text) => withAttributes(element("th", "", text), { scope: "col" })),
  );
  return element("table", className, element("thead", "", head), element("tbody", "", rows));
}

const tableRow = (name, ...cells) => element("tr", "", withAttributes(element("th", "", name), { scope: "row" }), cells);
