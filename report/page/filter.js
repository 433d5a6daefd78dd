// One filter serves all that the page lists. This file links the report's data up, and says what a view lets through.
const data = JSON.parse(document.getElementById("data").textContent);

function groupBy(things, keysOf) {
  const groups = new Map();
  for (const thing of things) {
    for (const key of new Set([keysOf(thing)].flat())) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(thing);
    }
  }
  return groups;
}

const releasesAt = (indexes) => indexes.map((i) => data.releases[i]);

for (const release of data.releases) {
  for (const change of release.changes) change.file = data.files[change.file];
  release.paths = [release.file, ...release.documents.map((span) => span.file), ...release.changes.map((change) => change.file.file)];
  release.findings = [];
  release.items = [];
}
const releasesByName = groupBy(data.releases, (release) => release.name);
const releasesByPath = groupBy(data.releases, (release) => release.paths);

for (const item of data.items) {
  item.releases = releasesAt(item.releases);
  item.findings = item.fixes.flatMap((fix) => fix.findings);
  for (const release of item.releases) release.items.push(item);
  for (const finding of item.findings) {
    finding.item = item;
    finding.releases = releasesAt(finding.releases);
    for (const release of finding.releases) release.findings.push(finding);
  }
}
const findings = data.items.flatMap((item) => item.findings);
const looseFindingsByPath = groupBy(
  findings.filter((finding) => finding.file && !finding.releases.length),
  (finding) => finding.file,
);

const urgency = ["blocked", "check", "ready", "migrated"];
const hasTone = (release, ...tones) => release.findings.some((finding) => tones.includes(finding.item.tone));

// A release that is on Flux v2 can still have findings, and then it stands among those to check.
function rank(release) {
  const state = release.state === "migrated" && hasTone(release, "blocker", "warning") ? "check" : release.state;
  return 2 * urgency.indexOf(state) + (release.look === "none");
}
const releasesByUrgency = data.releases.toSorted((a, b) => rank(a) - rank(b));

// The values that a release has for each filter.
const facets = {
  state: (release) => [release.state],
  look: (release) => [release.look],
  cluster: (release) => release.clusters,
  overlay: (release) => [release.overlay],
  namespace: (release) => [release.namespace],
  rule: (release) => [...itemsOf(release).map((item) => item.rule.id), ...release.blockedBy],
};

const itemsOf = (release) => [...new Set([...release.items, ...release.findings.map((finding) => finding.item)])];
const searchable = (...texts) => texts.flat(2).filter(Boolean).join("\n").toLowerCase();

// The texts in which the search looks. Each is made when it is first needed.
const itemText = (item) => (item.text ??= searchable(item.rule.id, item.rule.title, item.question));
const findingText = (finding) => (finding.text ??= searchable(finding.message, finding.file, finding.release, finding.reason));
const nameText = (release) =>
  (release.names ??= searchable(
    release.name,
    release.label,
    release.facts.map(([, text]) => text),
  ));
const releaseText = (release) =>
  (release.text ??= searchable(nameText(release), release.paths, itemsOf(release).map(itemText), release.findings.map(findingText)));

// Selection says what the filters of one view let through.
class Selection {
  constructor(view) {
    this.view = view;
    this.words = view.search.toLowerCase().split(/\s+/).filter(Boolean);
    this.chosen = Object.keys(facets).filter((key) => view[key]);
    this.isFiltered = this.words.length + this.chosen.length > 0;
    this.searched = releasesByUrgency.filter((release) => !this.words.length || this.finds(releaseText(release)));
    this.releases = this.releasesWithout();
    this.fitting = new Set(data.releases.filter((release) => this.fits(release, "rule")));
  }

  finds(text, words = this.words) {
    return words.every((word) => text.includes(word));
  }

  fits(release, ignored) {
    return this.chosen.every((key) => key === ignored || facets[key](release).includes(this.view[key]));
  }

  // releasesWithout leaves one filter out. A tile or a row that sets this filter then counts what a click on it lists.
  releasesWithout(ignored) {
    return this.searched.filter((release) => this.fits(release, ignored));
  }

  // reached returns those of some releases that pass, given the text of a thing that concerns them.
  reached(releases, text) {
    const missing = this.words.filter((word) => !text.includes(word));
    return releases.filter((release) => this.fitting.has(release) && (!missing.length || this.finds(nameText(release), missing)));
  }

  // passes judges a thing by the releases that it concerns, or else by its own text, clusters and namespace.
  // A thing whose clusters are not known may concern any of them.
  passes({ text, releases = [], clusters = [], namespace, rule, everywhere = false }) {
    if (this.view.rule && this.view.rule !== rule) return false;
    if (releases.length) return this.reached(releases, text).length > 0;
    const allowed = {
      rule: true,
      cluster: !clusters.length || clusters.includes(this.view.cluster),
      namespace: everywhere || namespace === this.view.namespace,
    };
    return this.finds(text) && this.chosen.every((key) => allowed[key] ?? everywhere);
  }

  // narrow returns the part of an item that passes, or nothing.
  narrow(item) {
    if (!this.isFiltered) return { item, findings: item.findings, releases: item.releases };
    if (this.view.rule && this.view.rule !== item.rule.id) return undefined;
    if (item.section === "outside" && this.chosen.some((key) => key !== "rule")) return undefined;
    const about = searchable(itemText(item), item.rule.why, item.rule.remedy, item.answer, item.commands, item.settings);
    const textOf = (finding) => about + "\n" + findingText(finding);
    const owned = new Set(item.findings.flatMap((finding) => finding.releases));
    const touched = item.releases.filter((release) => !owned.has(release));
    const loose = item.findings.filter((finding) => !finding.releases.length);
    const reached = this.reached(touched, searchable(about, loose.map(findingText)));
    // What no release lists may bear on any of them, unless the item says which ones it touches.
    const everywhere = touched.length ? reached.length > 0 : item.rule.scope !== "release" && item.tone !== "note";
    let passing = item.findings.filter((finding) => {
      if (!finding.releases.length && touched.length && !reached.length) return false;
      const near = finding.releases.length || everywhere ? finding.releases : releasesByPath.get(finding.file);
      return this.passes({ text: textOf(finding), releases: near, clusters: finding.clusters, rule: item.rule.id, everywhere });
    });
    if (reached.length && !passing.some((finding) => !finding.releases.length)) passing = [...loose, ...passing];
    const releases = new Set([...reached, ...passing.flatMap((finding) => this.reached(finding.releases, textOf(finding)))]);
    return passing.length || releases.size ? { item, findings: passing, releases: [...releases] } : undefined;
  }

  // passesWith judges a file or a chart, which has no rule of its own, by the rules of its releases.
  passesWith(releases, text, clusters) {
    if (!this.isFiltered) return true;
    if (!releases.length) return this.passes({ text, clusters });
    return this.reached(releases, text).some((release) => this.fits(release));
  }
}
