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
const labelled = (label, ...children) => element("p", "", element("b", "", label), " ", children);

// extent says how much an item touches, or how much of that the filter lets through.
function extent({ item, findings, releases }) {
  if (releases.length < item.releases.length) return `${number(releases.length)} of ${plural(item.releases.length, "release")}`;
  if (findings.length < item.findings.length) return `${number(findings.length)} of ${plural(item.findings.length, "finding")}`;
  return item.extent;
}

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
  const named = printing ? reached : reached.slice(0, 4);
  const links = named.map(linkToRelease);
  if (named.length < reached.length) {
    links.push(link({ rule: finding.item.rule.id, at: "releases" }, "", `and ${number(reached.length - named.length)} more`));
  }
  return [element("code", "muted", position(finding)), " ", links.length ? joined(links, ", ") : finding.release];
}

// showFix draws the findings that have one cause and one remedy.
function showFix(id, { subject, findings }) {
  const sameMessage = findings.every((finding) => finding.message === findings[0].message);
  const draw = (finding) => element("li", "", !sameMessage && [finding.message, " "], showPlace(finding));
  const places = findings.filter((finding) => !sameMessage || finding.file || finding.release);
  const message = sameMessage ? findings[0].message : "";
  const rest = subject && message.startsWith(`${subject}: `) ? message.slice(subject.length + 2) : message;
  return element(
    "li",
    "",
    element("p", "", subject && [element("b", "", subject), rest && ": "], rest),
    advice(findings),
    shortList("ul", "places", { id, things: places, limit: 3, noun: "place", draw }),
  );
}

function fixesOf({ item, findings }) {
  const passing = new Set(findings);
  const fixes = item.fixes.map((fix, index) => ({ ...fix, index, findings: fix.findings.filter((finding) => passing.has(finding)) }));
  return fixes.filter((fix) => fix.findings.length);
}

function showFixes(part) {
  const id = itemId(part.item);
  return shortList("ul", "fixes", {
    id,
    things: fixesOf(part),
    limit: 20,
    noun: "case",
    draw: (fix) => showFix(`${id}/${fix.index}`, fix),
  });
}

// details is what an item says once it is opened.
function details(part, ...rest) {
  const { rule, question } = part.item;
  const tags = element("p", "tags", element("code", "", rule.id), question && element("span", "", scopes[rule.scope]));
  return element("div", "", tags, rest, showFixes(part));
}

const why = ({ question, rule }) => rule.why && element("p", "muted", question && [prose(rule.title), ". "], prose(rule.why));

function settlement(item, label, lines) {
  const draw = (text) => element("pre", "command", text);
  const list = shortList("div", "", { id: `${itemId(item)}/${label}`, things: lines, limit: 3, noun: "line", draw });
  return lines.length > 0 && element("div", "settle", element("span", "muted", label), element("div", "", list));
}

// thingsToFix names the first few, each with the number of its releases if it has several.
function thingsToFix(part) {
  const few = 3;
  const fixes = fixesOf(part);
  const names = fixes.slice(0, few).map(({ subject, findings }) => {
    const count = new Set(findings.flatMap((finding) => finding.releases).filter((release) => selection.fitting.has(release))).size;
    return [subject ? element("code", "", subject) : findings[0].message, count > 1 && ` (${plural(count, "release")})`];
  });
  return element("p", "", joined(names, "; "), fixes.length > few && `; and ${number(fixes.length - few)} more`);
}

// linkToTouched lists the releases that an item touches. If there are none, it opens the item's findings.
function linkToTouched(part, ...children) {
  if (!part.releases.length) return linkToEntry(itemId(part.item), true, children);
  return link({ rule: part.item.rule.id, at: "releases" }, "", children);
}

// showCard draws a decision or some work. What to do needs no opening, and neither does the reason for the gravest.
function showCard(part) {
  const { item } = part;
  const tone = item.section === "last" ? "waiting" : item.tone;
  const isGrave = ["stops-sync", "loses-release"].includes(item.rule.harm);
  const harm = tone === "blocker" ? "blocker" : tone !== "waiting" && harms[item.rule.harm];
  const answer = [
    labelled("Likely answer:", prose(item.answer ?? "")),
    settlement(item, "Run", item.commands),
    settlement(item, "In .migrate.yaml", item.settings),
  ];
  const findings = plural(part.findings.length, "finding");
  const card = element(
    "article",
    `item ${tone}`,
    element(
      "div",
      "head",
      element("h3", "", linkToTouched(part, heading(item))),
      element("p", "", harm && badge(isGrave ? "blocker" : tone, harm), " ", badge("plain", extent(part))),
    ),
    isGrave && why(item),
    item.question ? answer : [thingsToFix(part), remedyLine(item.rule.remedy)],
    entry({
      id: itemId(item),
      className: "instances",
      summary: isGrave ? findings : `Why it matters, and ${findings}`,
      draw: () => details(part, !isGrave && why(item), item.question && remedyLine(item.rule.remedy)),
      printsOpen: tone === "blocker" || !item.question,
    }),
  );
  card.dataset.id = itemId(item);
  return card;
}

// showItemRow draws findings that ask for no action.
function showItemRow(part) {
  const { item } = part;
  const toReleases = part.releases.length > 0 && element("p", "", linkToTouched(part, `List ${plural(part.releases.length, "release")}`));
  return entry({
    id: itemId(item),
    className: "row",
    printsOpen: item.tone === "accepted",
    summary: [badge(item.tone, item.tone), element("b", "wide", heading(item)), element("span", "muted", extent(part))],
    draw: () => element("div", "detail", details(part, why(item), item.tone !== "accepted" && remedyLine(item.rule.remedy), toReleases)),
  });
}

// showOwnFindings draws what one rule says of one release.
function showOwnFindings(item, findings) {
  return element(
    "div",
    `finding ${item.tone}`,
    element(
      "p",
      "",
      badge(item.tone, item.tone),
      " ",
      element("b", "", prose(item.rule.title)),
      " ",
      element("code", "muted", item.rule.id),
    ),
    findings.map((finding) => element("p", "", finding.message, " ", element("code", "muted place", position(finding)))),
    element("p", "muted", prose(item.rule.why)),
    advice(findings, item.rule.remedy),
  );
}
