// Draws the sections of the page from the view.
const sections = [...document.querySelectorAll("section[id]")];
const looks = { needed: "needed", none: "not needed" };
const chartTones = { available: "ready", moved: "check", "needs access": "check", gone: "blocked" };
const stateLabels = Object.fromEntries(data.states.map(({ state, label }) => [state, label]));

// selection is that of the view, and listed holds the releases and items that it lets through.
let selection, listed;

const valueLabel = (key, value) => new Map(Object.entries({ state: stateLabels, look: looks }[key] ?? {})).get(value) ?? value;
const isNamed = (id) => view.at === id || view.open.includes(id);
const countOf = (releases, state) => releases.filter((release) => release.state === state).length;

// facetLink sets one filter and keeps the others. If that filter has the value already, it is taken off.
function facetLink(key, value, className, ...children) {
  const isChosen = view[key] === value;
  const change = isChosen ? { [key]: "" } : { [key]: value, at: "releases" };
  return withAttributes(link(change, className, children), { "aria-current": isChosen, "data-choice": `${key}=${value}` });
}

// bar runs from what is done to what is blocked.
function bar(releases) {
  const parts = urgency.toReversed().map((state) => {
    const part = element("i", state);
    part.style.flexGrow = countOf(releases, state);
    return part;
  });
  return withAttributes(element("div", "bar", parts), { "aria-hidden": true });
}

function showTotals() {
  const releases = selection.releasesWithout("state");
  const tiles = data.states.map(({ state, label, before }) => {
    const count = countOf(releases, state);
    const was = before !== undefined && before !== count && releases.length === data.releases.length && ` (was ${number(before)})`;
    return facetLink(
      "state",
      state,
      `tile ${state}`,
      element("b", "", number(count)),
      " ",
      element("span", "", label, was && element("small", "muted", was)),
    );
  });
  const convertible = selection.releasesWithout("look").filter((release) => release.look);
  const needed = convertible.filter((release) => release.look === "needed").length;
  const noLook = element("b", "", `${number(convertible.length - needed)} of ${number(convertible.length)}`);
  return [
    element("div", "tiles", tiles),
    bar(releases),
    element(
      "p",
      "looks",
      convertible.length > 0 && [
        noLook,
        " convertible releases need no look of their own. ",
        needed > 0 && facetLink("look", "needed", "", `List the ${needed === 1 ? "one that does" : `${number(needed)} that do`}`),
      ],
    ),
  ];
}

// showTable counts the releases by one filter. The rows with the most work left come first.
function showTable(title) {
  const key = title.toLowerCase();
  const states = data.states.filter(({ state }) => countOf(data.releases, state) > 0);
  // On screen the other rows offer another choice. On paper they would seem to pass the filter.
  const isRow = (name) => name && (!printing || !view[key] || name === view[key]);
  const groups = [...groupBy(selection.releasesWithout(key), facets[key])].filter(([name]) => isRow(name));
  const things = groups.map(([name, releases]) => ({
    name,
    releases,
    blocked: countOf(releases, "blocked"),
    check: countOf(releases, "check"),
  }));
  things.sort((a, b) => b.blocked - a.blocked || b.check - a.check || (a.name < b.name ? -1 : 1));
  const draw = ({ name, releases }) =>
    tableRow(
      [facetLink(key, name, "", name), bar(releases)],
      states.map(({ state }) => countOf(releases, state)).map((n) => element("td", n ? "" : "muted", number(n))),
    );
  const { rows, more } = shortened({ id: key, things, limit: 6, noun: key, draw, isNamed: ({ name }) => name === view[key] });
  return rows.length > 0 && element("div", "card", table("counts", [title, ...states.map(({ label }) => label)], rows), more);
}

function showChart(chart) {
  return element(
    "li",
    "",
    badge(chartTones[chart.state] ?? "plain", chart.state),
    " ",
    element("b", "", chart.label),
    " ",
    element("code", "muted", chart.url),
    element("p", "muted", chart.detail),
  );
}

const storedName = (stored) => [stored.namespace, stored.name].filter(Boolean).join("/");
const storedCells = (stored) => [
  `Helm ${stored.helm}${stored.helm === "v2" ? ", Tiller" : ""} in ${stored.storageNamespace}`,
  `${stored.status}, revision ${stored.revision}`,
  [stored.chart, stored.chartVersion].filter(Boolean).join(" "),
];

function showStored(things) {
  const { rule, unsure } = data.stored;
  const draw = (stored) =>
    tableRow(
      storedName(stored),
      storedCells(stored).map((text) => element("td", "", text)),
    );
  const { rows, more } = shortened({ id: "stored", things, limit: 50, noun: "release", draw });
  return element(
    "div",
    "card small",
    rule.id && [element("p", "tags", element("code", "", rule.id)), element("p", "muted", prose(rule.why)), remedyLine(rule.remedy)],
    unsure && element("p", "", "Part of the cluster was not seen, so an object that stands for one of these may be there."),
    table("stored", ["Release", "Held by", "Newest record", "Chart"], rows),
    more,
  );
}

function passesStored(stored) {
  const { rule, clusters } = data.stored;
  const text = searchable(storedName(stored), storedCells(stored), rule.id);
  return selection.passes({ text, clusters, namespace: stored.namespace, rule: rule.id });
}

// setSection gives a section its count. A section with nothing that passes is hidden, and stays in the list of contents.
function setSection(id, shown, total) {
  const section = byId(id);
  section.hidden = !shown && (id !== "releases" || !total);
  section.count = total ? partOf(shown, total) : "";
  fill(section.querySelector("h2 > span"), section.count);
}

function drawList(id, all, passes, draw) {
  const things = all.filter(passes);
  setSection(id, things.length, all.length);
  fill(byId(id).lastElementChild, things.length > 0 && draw(things));
}

function drawItems(parts) {
  const agenda = ["decisions", "first", "work", "last"];
  for (const id of [...agenda, "notes", "accepted", "outside"]) {
    const showItem = agenda.includes(id) ? showCard : showItemRow;
    const show = (items) =>
      element(
        "div",
        "card list",
        items.map((item) => showItem(parts.get(item))),
      );
    drawList(
      id,
      data.items.filter((item) => item.section === id),
      (item) => parts.has(item),
      show,
    );
  }
}

// drawPlan hides the waves and checklists of other clusters. They are in the markup, where their boxes stay ticked.
function drawPlan() {
  document.querySelectorAll(".planned").forEach((row, i) => {
    const concerns = !view.cluster || data.planClusters[i].includes(view.cluster);
    row.hidden = !concerns || !selection.finds(searchable(row.textContent, data.planClusters[i]));
  });
  for (const id of ["waves", "checklist"]) {
    const rows = [...(byId(id)?.querySelectorAll(".planned") ?? [])];
    if (rows.length) setSection(id, rows.filter((row) => !row.hidden).length, rows.length);
  }
}

function drawReleases() {
  const rows = (id, noun, limit, idOf, draw) => (things) =>
    shortList("div", "card list", { id, things, limit, noun, draw, isNamed: (thing) => isNamed(idOf(thing)) });
  drawList(
    "releases",
    releasesByUrgency,
    (release) => listed.releases.has(release),
    rows("releases", "release", 200, ({ id }) => id, showRelease),
  );
  byId("none").hidden = selection.releases.length > 0;

  const passesFile = (file) => selection.passesWith(releasesByPath.get(file.file) ?? [], searchable(file.file), file.clusters);
  drawList("files", data.files, passesFile, rows("files", "file", 10, fileId, showFile));

  const users = (chart) => chart.releases.flatMap((name) => releasesByName.get(name) ?? []);
  const passesChart = (chart) => selection.passesWith(users(chart), searchable(chart.label, chart.state, chart.url, chart.detail));
  drawList("charts", data.charts, passesChart, (things) =>
    shortList("ul", "card list charts", { id: "charts", things, limit: 50, noun: "chart", draw: showChart }),
  );
  drawList("stored", data.stored.releases, passesStored, showStored);

  const tables = data.tables.map(showTable).filter(Boolean);
  byId("tables").hidden = !tables.length;
  fill(byId("tables").lastElementChild, tables);
}

// chosenFilters returns the key and the words of each filter that is set.
function chosenFilters() {
  const search = `Search: “${view.search.trim()}”`;
  const describe = (key) => (key === "search" ? search : `${facetNames[key]}: ${valueLabel(key, view[key])}`);
  return filterKeys.filter((key) => view[key].trim()).map((key) => [key, describe(key)]);
}

// drawFilterLines says, above the first section and above the releases, what is left out and why.
function drawFilterLines(parts) {
  const passing = [...parts.values()].reduce((sum, part) => sum + part.findings.length, 0);
  const counts = [
    [selection.releases.length, data.releases.length, "release"],
    [passing, findings.length, "finding"],
  ];
  const summary = counts
    .filter(([, total]) => total)
    .map(([n, total, noun]) => `${number(n)} of ${plural(total, noun)}`)
    .join(", ");
  const chips = (at) =>
    chosenFilters().map(([key, text]) =>
      withAttributes(link({ [key]: "", at }, "chip", text), { "aria-label": `${text}, remove this filter` }),
    );
  fill(byId("filtered"), selection.isFiltered && [element("b", "", "Filtered"), chips(""), element("span", "muted", summary)]);
  fill(byId("chips"), chips("releases"));
  if (byId("status").textContent !== summary) byId("status").textContent = summary;
}

function drawContents() {
  const rows = sections
    .filter((section) => !section.hidden || section.count)
    .map((section) => {
      const words = [
        element("span", "", section.querySelector("h2").firstChild.data),
        section.count && element("span", "muted", section.count),
      ];
      return element("li", "", section.hidden ? element("span", "muted", words) : link({ at: section.id }, "", words));
    });
  fill(byId("contents"), rows);
}

function drawSections() {
  selection = new Selection(view);
  const parts = new Map(data.items.map((item) => [item, selection.narrow(item)]).filter(([, part]) => part));
  listed = { releases: new Set(selection.releases), items: new Set(parts.keys()) };
  fill(byId("totals"), data.releases.length > 0 && showTotals());
  drawPlan();
  drawItems(parts);
  drawReleases();
  drawFilterLines(parts);
  drawContents();
}
