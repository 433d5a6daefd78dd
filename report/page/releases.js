// Draws releases and the diffs of their files.
const actions = { create: "new", edit: "changed", delete: "deleted" };
const actionTones = { create: "ready", edit: "note", delete: "blocked" };

const fileId = (file) => `file:${file.file}`;
const linesOf = (hunks) => hunks.flatMap((hunk) => hunk.split("\n"));
const isForOwners = (item) => item.rule.scope === "release" || item.tone === "blocker" || item.tone === "accepted";

function linkToRelease(release) {
  const where = release.overlay && releasesByName.get(release.name).length > 1 && element("span", "muted", ` in ${release.overlay}`);
  return linkToEntry(release.id, listed.releases.has(release), release.name, where);
}

const linkToItem = (item) => linkToEntry(itemId(item), listed.items.has(item), heading(item));

function showHunks(hunks) {
  const kinds = { "+": "add", "-": "remove", "@": "muted" };
  return element(
    "pre",
    "",
    linesOf(hunks).map((line) => element("span", kinds[line[0]], line)),
  );
}

const showDiff = (caption, hunks) => element("figure", "diff", caption && element("figcaption", "", caption), showHunks(hunks));

// showOtherFile draws a file that changes for a release and holds none of its documents. A long one has to be opened.
function showOtherFile(release, file) {
  const others = releasesByPath.get(file.file).length - 1;
  const caption = [
    file.file,
    element("span", "muted", ` ${actions[file.action]}`, others > 0 && `, also for ${plural(others, "other release")}`),
  ];
  if (linesOf(file.hunks).length <= 30) return showDiff(caption, file.hunks);
  return entry({ id: `${release.id}:${file.file}`, className: "diff", summary: caption, draw: () => showHunks(file.hunks) });
}

function showChanges(release) {
  const own = release.changes.filter((change) => change.hunks);
  const others = release.changes.filter((change) => !change.hunks);
  return [
    own.map(({ file, hunks }) =>
      showDiff(
        file.file,
        hunks.map((i) => file.hunks[i]),
      ),
    ),
    others.length > 0 && element("h3", "", "Other files that change for it"),
    others.map(({ file }) => showOtherFile(release, file)),
  ];
}

// findingsNear returns the findings that no release lists, and that lie in one's documents or concern a file of it as a whole.
function findingsNear(release) {
  return [...new Set(release.paths)].flatMap((path) => {
    const spans = release.documents.filter((span) => span.file === path);
    const concerns = ({ line }) => line <= 1 || !spans.length || spans.some((span) => span.line <= line && line <= span.endLine);
    return (looseFindingsByPath.get(path) ?? []).filter(concerns);
  });
}

function showAbout(release) {
  const byItem = groupBy([...release.findings, ...findingsNear(release)], (finding) => finding.item);
  const blockers = data.items.filter((item) => item.tone === "blocker" && release.blockedBy.includes(item.rule.id));
  const all = new Set([...byItem.keys(), ...release.items, ...blockers]);
  const inOrder = data.items.filter((item) => all.has(item)).sort((a, b) => (b.tone === "blocker") - (a.tone === "blocker"));
  const isOwn = (item) => isForOwners(item) && release.findings.some((finding) => finding.item === item);
  const wider = inOrder
    .filter((item) => !isOwn(item))
    .map((item) =>
      element(
        "li",
        "",
        badge(item.tone, item.tone),
        " ",
        linkToItem(item),
        (byItem.get(item) ?? []).map((finding) => element("p", "muted", finding.message, " ", element("code", "place", position(finding)))),
      ),
    );
  return element(
    "div",
    "",
    element(
      "dl",
      "",
      release.facts.map(([label, text]) => [element("dt", "", label), element("dd", "", text)]),
    ),
    inOrder.filter(isOwn).map((item) => showOwnFindings(item, byItem.get(item))),
    wider.length > 0 && [element("h3", "", "What else concerns it"), element("ul", "wider", wider)],
  );
}

// countsOf counts what the release's owners have to read.
function countsOf(release) {
  const own = release.findings.filter(({ item }) => isForOwners(item));
  const counts = [...groupBy(own, ({ item }) => item.tone)].map(([tone, same]) =>
    plural(same.length, tone, tone === "accepted" ? tone : undefined),
  );
  return (release.look === "none" && release.state === "check" ? ["needs no look"] : counts).join(", ");
}

function showRelease(release) {
  return entry({
    id: release.id,
    className: "row",
    printsOpen: release.state === "blocked" || hasTone(release, "blocker"),
    summary: [
      badge(release.state, release.label),
      element("b", "", release.name),
      element("span", "muted", release.overlay || release.file),
      element("span", "muted", countsOf(release)),
    ],
    draw: () =>
      release.changes.length
        ? element("div", "detail beside", showAbout(release), element("div", "", showChanges(release)))
        : element("div", "detail", showAbout(release)),
  });
}

function showFile(file) {
  return entry({
    id: fileId(file),
    className: "row",
    summary: [
      badge(actionTones[file.action], actions[file.action]),
      element("span", "wide", file.file),
      element("span", "muted", file.clusters.length > 1 ? plural(file.clusters.length, "cluster") : file.clusters[0]),
    ],
    draw: () => element("div", "detail", showDiff("", file.hunks)),
  });
}
