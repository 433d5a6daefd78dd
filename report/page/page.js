"use strict";
// Text from manifests reaches the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const pageSize = 200;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  for (const child of children.flat()) node.append(child);
  return node;
}

const prose = (text) => text.split("`").map((part, i) => (i % 2 ? element("code", "", part) : part));
const plural = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
const toneOf = (finding) => (finding.reason ? "accepted" : finding.severity);
const ruleOf = (finding) => data.rules[finding.rule] ?? { title: finding.rule, why: "" };

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return [...groups.values()];
}

const byRule = (findings) => groupBy(findings, (f) => toneOf(f) + f.rule);

// showFindings draws the findings of one rule.
function showFindings(findings, withRelease) {
  const [first] = findings;
  const rule = ruleOf(first);
  const box = element("div", `finding ${toneOf(first)}`,
    element("p", "", element("span", "badge", toneOf(first)), " ", element("b", "", prose(rule.title)), " ", element("code", "muted", first.rule)));
  for (const f of findings) {
    const place = [f.line ? `${f.file}:${f.line}` : f.file, withRelease && f.release].filter(Boolean).join(" ");
    box.append(element("p", "", f.message, " ", element("code", "muted place", place)));
  }
  box.append(element("p", "muted", prose(rule.why)));
  for (const text of new Set(findings.map((f) => f.reason || f.remedy))) {
    const command = /^(flux|kubectl|helm|migrate|git) /.test(text);
    box.append(element("p", "", element("b", "", first.reason ? "Reason: " : "Fix: "), first.reason ? text : command ? element("code", "", text) : prose(text)));
  }
  return box;
}

function showDiff(file, hunks) {
  const kinds = { "+": "add", "-": "remove", "@": "muted" };
  const lines = hunks.flatMap((hunk) => hunk.split("\n")).map((line) => element("span", kinds[line[0]] ?? "", line));
  return element("figure", "diff", element("figcaption", "", file.file), element("pre", "", lines));
}

// entry is a row whose content is drawn when it is first opened.
function entry(tone, badge, name, where, count, draw) {
  const row = element("details", "", element("summary", "",
    element("span", `badge ${tone}`, badge), element("b", "", name), element("span", "muted", where), element("span", "muted", count)));
  row.fill = () => row.childElementCount === 1 && row.append(draw());
  row.addEventListener("toggle", row.fill);
  return row;
}

function showRelease(release) {
  const counts = groupBy(release.findings, toneOf).map((same) =>
    same[0].reason ? `${same.length} accepted` : plural(same.length, same[0].severity));
  return entry(release.state, release.label, release.name, release.overlay || release.file, counts.join(", "), () => {
    const facts = element("dl", "", (release.facts ?? []).flatMap((f) => [element("dt", "", f.Label), element("dd", "", f.Text)]));
    const about = element("div", "", facts, byRule(release.findings).map((same) => showFindings(same, false)));
    const diffs = groupBy(release.hunks, ([file]) => file).map((own) => {
      const file = data.files[own[0][0]];
      return showDiff(file, own.map(([, hunk]) => file.hunks[hunk]));
    });
    return diffs.length ? element("div", "detail beside", about, element("div", "", diffs)) : element("div", "detail", about);
  });
}

const facets = {
  state: (r) => [r.state],
  cluster: (r) => r.clusters,
  overlay: (r) => [r.overlay],
  namespace: (r) => [r.namespace],
  rule: (r) => [...r.findings.map((f) => f.rule), ...r.blockedBy],
};

function matches(release, words) {
  release.words ??= [release.name, release.label, ...(release.facts ?? []).map((f) => f.Text),
    ...release.findings.flatMap((f) => [f.rule, f.message, f.file, ruleOf(f).title])].join("\n").toLowerCase();
  return words.every((word) => release.words.includes(word)) &&
    Object.entries(facets).every(([id, values]) => !byId(id).value || values(release).includes(byId(id).value));
}

let limit = pageSize;

function list(upTo = pageSize) {
  limit = upTo;
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const found = data.releases.filter((release) => matches(release, words));
  byId("releases").replaceChildren(...found.slice(0, limit).map((release) => (release.row ??= showRelease(release))));
  byId("count").textContent = `${found.length} of ${data.releases.length}`;
  byId("none").hidden = found.length > 0;
  byId("more").hidden = found.length <= limit;
  byId("more").textContent = `Show the other ${found.length - limit}`;
}

function filterBy(id, value) {
  for (const other of ["search", ...Object.keys(facets)]) byId(other).value = other === id ? value : "";
  list();
}

function fillSection(id, rows) {
  for (const row of rows) byId(id).append(row);
  byId(id).parentElement.hidden = rows.length === 0;
}

for (const [id, values] of Object.entries(facets)) {
  const select = byId(id);
  if (id !== "state") {
    for (const value of [...new Set(data.releases.flatMap(values))].filter(Boolean).sort()) select.add(new Option(value, value));
  }
  select.hidden = select.length === 1;
  select.addEventListener("change", () => list());
}
for (const button of document.querySelectorAll("[data-filter]")) {
  button.addEventListener("click", () => {
    filterBy(button.dataset.filter, button.dataset.value);
    byId(button.dataset.filter).focus({ preventScroll: true });
    byId("count").scrollIntoView();
  });
}
byId("search").addEventListener("input", () => list());
byId("clear").addEventListener("click", () => filterBy());
byId("more").addEventListener("click", () => {
  list(Infinity);
  byId("releases").children[pageSize].firstChild.focus();
});
byId("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
});
document.addEventListener("keydown", (event) => {
  const row = event.target.closest("summary")?.parentElement;
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (next) {
    next.firstChild.focus();
  } else if (event.key === "/" && !event.target.matches("input, select")) {
    byId("search").focus();
  } else {
    return;
  }
  event.preventDefault();
});

// Paper shows every release that matches, and opens what blocks.
let undoPrint = () => {};
addEventListener("beforeprint", () => {
  const before = limit;
  list(Infinity);
  const opened = [...document.querySelectorAll("details:not([open]):has(> summary > .blocked, > summary > .blocker)")];
  for (const row of opened) {
    row.fill();
    row.open = true;
  }
  undoPrint = () => {
    for (const row of opened) row.open = false;
    list(before);
  };
});
addEventListener("afterprint", () => undoPrint());

list();
fillSection("others", byRule(data.others).map((same) =>
  entry(toneOf(same[0]), toneOf(same[0]), prose(ruleOf(same[0]).title), same[0].rule, plural(same.length, "finding"),
    () => element("div", "detail", showFindings(same, true)))));
const shown = new Set(data.releases.flatMap((release) => release.hunks.map(String)));
fillSection("files", data.files.filter((file, i) => file.hunks.some((_, j) => !shown.has(`${i},${j}`))).map((file) =>
  entry("note", file.action, file.file, "", "", () => element("div", "detail", showDiff(file, file.hunks)))));
