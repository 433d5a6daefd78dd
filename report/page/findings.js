// Draws items: the findings of one rule, as a decision, as work, or as a part of a release.
const harms = {
  "stops-sync": "files stop syncing",
  "loses-release": "can lose a release",
  "stops-release": "stops upgrades",
  "stops-updates": "stops image updates",
};
const scopes = { cluster: "once for each cluster", repository: "once for the repository" };

const itemId = (item) => `rule:${item.id}`;
const heading = (item) => prose(item.question || item.rule.title);
const position = (finding) => (finding.line && finding.file ? `${finding.file}:${finding.line}` : finding.file);
const extent = ({ findings, releases }) => (releases.length ? plural(releases.length, "release") : plural(findings.length, "finding"));
const labelled = (label, ...children) => element("p", "", element("b", "", label), " ", children);

function remedyLine(text) {
  const isCommand = /^(flux|kubectl|helm|migrate|git) /.test(text);
  return text && labelled("Fix:", isCommand ? element("code", "", text) : prose(text));
}

// advice is what some findings add to their rule: the reason why they were accepted, or a more exact remedy.
function advice(findings, fallback = "") {
  const texts = new Set(findings.map((finding) => finding.reason || finding.remedy || fallback));
  return [...texts].map((text) => (findings[0].reason ? labelled("Reason:", text) : remedyLine(text)));
}

function showPlace(finding) {
  const reached = finding.releases.filter((release) => selection.fitting.has(release));
  const links = reached.map((release) => linkToRelease(release, reached.length > 1 || releasesByName.get(release.name).length > 1));
  return [element("code", "muted", position(finding)), " ", links.length ? joined(links, ", ") : finding.release];
}

// showFix draws the findings that have one cause and one remedy.
function showFix(id, { subject, findings }) {
  const sameMessage = findings.every((finding) => finding.message === findings[0].message);
  const draw = (finding) => element("li", "", !sameMessage && [finding.message, " "], showPlace(finding));
  const places = findings.filter((finding) => !sameMessage || finding.file || finding.release);
  return element("li", "",
    element("p", "", subject && [element("b", "", subject), sameMessage && ": "], sameMessage && findings[0].message),
    advice(findings),
    shortList("ul", "places", { id, things: places, limit: 3, noun: "place", draw }));
}

function fixesOf({ item, findings }) {
  const passing = new Set(findings);
  const fixes = item.fixes.map((fix, index) => ({ ...fix, index, findings: fix.findings.filter((finding) => passing.has(finding)) }));
  return fixes.filter((fix) => fix.findings.length);
}

function showFixes(part) {
  const id = itemId(part.item);
  return shortList("ul", "fixes", { id, things: fixesOf(part), limit: 20, noun: "case", draw: (fix) => showFix(`${id}/${fix.index}`, fix) });
}

// size counts the things to fix where there are fewer of them than findings.
function size(part) {
  const fixes = fixesOf(part);
  const count = plural(part.findings.length, "finding");
  const shared = fixes.length < part.findings.length && fixes.some((fix) => fix.subject);
  return shared ? `${plural(fixes.length, "thing")} to fix, in ${count}` : count;
}

function explain(item) {
  const why = item.rule.why && element("p", "muted", item.question && [prose(item.rule.title), ". "], prose(item.rule.why));
  if (item.tone === "accepted") return why;
  if (!item.answer) return [why, remedyLine(item.rule.remedy)];
  const commands = shortList("div", "", {
    id: `settle:${item.id}`, things: item.settle, limit: 3, noun: "line", draw: (text) => element("pre", "command", text),
  });
  return [why, labelled("Likely answer:", prose(item.answer)), commands];
}

function tags(item) {
  return element("p", "tags", harms[item.rule.harm] && item.tone !== "accepted" && badge("harm", harms[item.rule.harm]),
    scopes[item.rule.scope] && item.question && element("span", "", scopes[item.rule.scope]), element("code", "", item.rule.id));
}

// linkToTouched lists the releases that an item touches. If there are none, it opens the item's findings.
function linkToTouched(part, ...children) {
  if (!part.releases.length) return linkToEntry(itemId(part.item), true, children);
  return link({ rule: part.item.rule.id, at: "releases" }, "", children);
}

// showCard draws an item that nobody should have to open: what it is, why it matters and what to do.
function showCard(part) {
  const { item } = part;
  const draw = () => element("div", "", item.answer && remedyLine(item.rule.remedy), showFixes(part));
  const card = element("article", `item ${item.tone}`,
    element("div", "head", element("h3", "", linkToTouched(part, heading(item))), badge(item.tone, `${item.tone} · ${extent(part)}`)),
    tags(item), explain(item),
    entry({ id: itemId(item), className: "instances", summary: size(part), draw, printsOpen: item.tone === "blocker" || !part.releases.length }));
  card.dataset.id = itemId(item);
  return card;
}

function showItemRow(part) {
  const { item } = part;
  const toReleases = part.releases.length > 0 && element("p", "", linkToTouched(part, `List ${plural(part.releases.length, "release")}`));
  return entry({
    id: itemId(item), className: "row", printsOpen: item.tone === "blocker" || item.tone === "accepted",
    summary: [badge(item.tone, item.tone), element("b", "wide", heading(item)), element("span", "muted", extent(part))],
    draw: () => element("div", "detail", element("div", "", tags(item), explain(item), toReleases, showFixes(part))),
  });
}

function showItem(part) {
  const { section, rule, tone } = part.item;
  const standsOpen = ["decisions", "first", "last"].includes(section) || (section === "work" && (rule.harm || tone === "blocker"));
  return standsOpen ? showCard(part) : showItemRow(part);
}

// showOwnFindings draws what one rule says of one release.
function showOwnFindings(item, findings) {
  return element("div", `finding ${item.tone}`,
    element("p", "", badge(item.tone, item.tone), " ", element("b", "", prose(item.rule.title)), " ", element("code", "muted", item.rule.id)),
    findings.map((finding) => element("p", "", finding.message, " ", element("code", "muted place", position(finding)))),
    element("p", "muted", prose(item.rule.why)),
    advice(findings, item.rule.remedy));
}
