// Joins the controls, the links and the browser's history to the view.
const pageTitle = document.title;

function optionsOf(key) {
  if (key === "state") return Object.keys(stateLabels).filter(() => data.releases.length > 0);
  const more = {
    cluster: [...data.files.flatMap((file) => file.clusters), ...data.planClusters.flat()],
    namespace: data.stored.releases.map((stored) => stored.namespace),
    rule: [...data.items.map((item) => item.rule.id), data.stored.rule.id],
  };
  return [...new Set([...data.releases.flatMap(facets[key]), ...(more[key] ?? [])])].filter(Boolean).sort();
}

// showFacet lays a transparent select over its value, since a select cuts a long value off and plain text wraps.
function showFacet([key, name]) {
  const select = withAttributes(element("select"), { id: key, autocomplete: "off", "aria-label": name });
  fill(
    select,
    new Option("Any", ""),
    optionsOf(key).map((value) => new Option(valueLabel(key, value), value)),
  );
  select.addEventListener("change", () => refilter({ [key]: select.value }));
  const shown = element("span", "", element("span", "muted", `${name}:`), " ", element("span", "value"));
  return element("div", "facet", withAttributes(shown, { "aria-hidden": true }), select);
}

function drawControls() {
  if (byId("search").value !== view.search) byId("search").value = view.search;
  for (const key of Object.keys(facetNames)) {
    const [select, box] = [byId(key), byId(key).parentElement];
    select.value = view[key];
    if (select.value !== view[key]) select.add(new Option(view[key], view[key], false, true)); // The link was made for another report.
    box.querySelector(".value").textContent = select.selectedOptions[0].text;
    box.classList.toggle("chosen", Boolean(view[key]));
    box.hidden = select.length === 1;
  }
  byId("clear").hidden = !selection.isFiltered;
  document.documentElement.dataset.theme = view.theme;
  document.title = [...chosenFilters().map(([, text]) => text), pageTitle].join(" · ");
}

function draw() {
  drawSections();
  drawControls();
}

const withData = (name, value) => document.querySelector(`[data-${name}="${CSS.escape(value)}"]`);

function focusIn(node, options) {
  (node?.querySelector("h2, a, summary, input") ?? node)?.focus(options);
}

// reveal scrolls to the section or entry that the view names.
function reveal() {
  const id = view.at || view.open.at(-1) || "";
  const target = sections.find((section) => section.id === id) ?? (id ? withData("id", id) : undefined);
  byId("missing").hidden = !id || Boolean(target);
  byId("missing").textContent = `The link leads to ${id}, which is not listed here.`;
  focusIn(target, { preventScroll: true });
  target?.scrollIntoView();
}

// keep records a change that the page shows already.
function keep(change, options) {
  view = changed(change);
  for (const node of document.querySelectorAll("a")) if (node.change) node.href = addressOf(changed(node.change()));
  writeAddress(options);
}

function go(change, options) {
  view = changed(change);
  draw();
  writeAddress(options);
}

// refilter keeps the reader in the same section, although those above it grow or shrink.
function refilter(change, options) {
  const reading = sections.findLast((section) => !section.hidden && section.getBoundingClientRect().top < 24);
  go(change, options);
  if (reading) (reading.hidden ? byId("releases") : reading).scrollIntoView();
}

// follow does what a link says. Drawing replaces the link, so the focus has to be given a new place.
function follow(node) {
  const { more, choice } = node.dataset;
  // The address changes first, since the browser then notes the scroll position to which Back returns.
  view = changed(node.change());
  writeAddress();
  draw();
  if (view.at) reveal();
  else if (more) focusIn(withData("rest", more), { preventScroll: true });
  else ((choice && withData("choice", choice)) || byId("main")).focus({ preventScroll: !choice });
}

function showAddress() {
  view = readAddress();
  draw();
  if (history.state) return;
  reveal();
  history.replaceState("seen", "");
}

fill(byId("facets"), Object.entries(facetNames).map(showFacet));
byId("skip").replaceWith(withAttributes(link({ at: "releases" }, "skip", "Skip to the releases"), { hidden: !data.releases.length }));
byId("to-filters").replaceWith(link({ at: "filters" }, "to-filters", "Search and filter"));
byId("tools").hidden = !data.releases.length && !data.items.length && !data.stored.releases.length;
byId("theme").hidden = false;
byId("releases").classList.toggle(
  "long-labels",
  data.releases.some((release) => release.label.length > 10),
);

document.addEventListener("click", (event) => {
  const node = event.target.closest("a");
  if (!node?.change || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  follow(node);
});

// A search is one step of the history, however many keys it takes.
let isTyping = false;
byId("search").addEventListener("input", (event) => {
  refilter({ search: event.target.value }, { replace: isTyping });
  isTyping = true;
});
byId("search").addEventListener("blur", () => (isTyping = false));
byId("clear").addEventListener("click", () => {
  refilter(noFilter);
  byId("search").focus({ preventScroll: true });
});
byId("theme").addEventListener("click", () => {
  const isDark = view.theme ? view.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  keep({ theme: isDark ? "light" : "dark", at: view.at });
  drawControls();
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || (event.altKey && event.key !== "/")) return;
  const row = event.target.closest(".row > summary")?.parentElement;
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (next) focusIn(next);
  else if (event.key === "/" && !event.target.matches("#search, select")) byId("search").focus();
  else if (event.key === "Enter" && event.target.id === "search") follow(link({ at: firstResult().id }));
  else return;
  event.preventDefault();
});

const firstResult = () => (selection.releases.length ? undefined : sections.find((section) => !section.hidden)) ?? byId("releases");

for (const [name, isPrinting] of [
  ["beforeprint", true],
  ["afterprint", false],
]) {
  addEventListener(name, () => {
    printing = isPrinting;
    draw();
  });
}
addEventListener("popstate", () => {
  isTyping = false;
  showAddress();
});
// A browser may put its own memory of the controls back when the reader returns from another page.
addEventListener("pageshow", drawControls);
showAddress();
